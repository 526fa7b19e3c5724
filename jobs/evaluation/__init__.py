"""The steps of `mmsi eval` and `mmsi score`."""
