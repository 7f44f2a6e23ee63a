"""`engine: spark`: the same steps as on one machine, on buckets of users across a cluster."""
