"""One file per model, behind the interface in `base.py` and listed in `registry.py`."""
