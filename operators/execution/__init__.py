"""The executors, and all the Ray wiring."""
