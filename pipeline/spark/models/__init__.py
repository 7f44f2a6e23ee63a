"""The models that a cluster fits. Each gives the scorer that it gives on one machine."""
