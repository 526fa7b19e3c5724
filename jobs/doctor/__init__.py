"""The steps of `mmsi doctor`."""
