"""The tasks that ask when things happen."""
