"""What `mmsi doctor` does on each node."""
