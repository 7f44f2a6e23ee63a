"""The torch parts that models share. Only `settings.py` can be imported without torch."""
