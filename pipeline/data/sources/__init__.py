"""Where data comes from, and bringing it into `data/`."""
