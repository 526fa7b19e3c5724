"""Dividing recordings into chunks, ASR windows and sampled frames, on a grid that depends on the recording alone."""
