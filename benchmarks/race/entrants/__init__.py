"""One program for each side of a race. A peer's runs in its own environment, without recmill."""
