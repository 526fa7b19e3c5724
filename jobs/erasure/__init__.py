"""The steps of `mmsi erase`."""
