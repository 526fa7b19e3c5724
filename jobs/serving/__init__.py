"""The HTTP side of `mmsi serve`. It needs the `serve` extra."""
