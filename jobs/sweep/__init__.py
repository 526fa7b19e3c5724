"""The steps of `mmsi sweep`."""
