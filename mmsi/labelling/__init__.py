"""Turning recordings without a manifest into transcripts, questions and labels."""
