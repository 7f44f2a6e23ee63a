"""Loops that numba compiles, and caches beside them. Only training imports them."""
