"""A teacher's reasoning traces: their form, the attempts that made them, and a person's review."""
