"""Variants, their search spaces, and the Optuna studies that search them."""
