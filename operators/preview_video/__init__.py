"""A recording with what a run found drawn over it."""
