"""The steps of `mmsi train`, starting from `training.py`."""
