"""Answering one upload at a time, with the operators of the batch job."""
