"""The steps of `mmsi traces`, from `teaching.py`, and of `mmsi review`, from `server.py`."""
