"""What runs in a Ray Train worker. Only `launch.py` imports Ray."""
