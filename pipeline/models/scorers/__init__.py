"""What trained models reduce to: plain arrays that score queries without torch."""
