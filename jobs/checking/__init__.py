"""The steps of `mmsi check`."""
