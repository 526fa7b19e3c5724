"""A run as whole recordings: their turns, each once, and those turns as subtitles."""
