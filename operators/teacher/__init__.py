"""The teacher's pool: it tries each sample until the driver, which holds the gold answers, tells it to stop."""
