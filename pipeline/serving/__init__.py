"""The HTTP service. It knows only a model folder."""
