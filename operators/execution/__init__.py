"""The executors, and all the Ray wiring. Only the modules whose names begin with `ray_` import Ray."""
