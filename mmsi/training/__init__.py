"""What is trained on, in which order, and what is stored about it."""
