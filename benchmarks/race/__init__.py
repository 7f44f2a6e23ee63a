"""recmill against its peers: `python -m benchmarks.race [RACE ...]`, which `make bench` runs."""
