"""The benchmarks of the temporal tasks. Each is one annotation file, and needs its videos only to be run."""
