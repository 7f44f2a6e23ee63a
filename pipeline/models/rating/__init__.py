"""Models that predict explicit ratings."""
