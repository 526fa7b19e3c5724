"""The steps of `mmsi label`."""
