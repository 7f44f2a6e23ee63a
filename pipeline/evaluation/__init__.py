"""Measuring a recommender: held-out queries, ranks, metrics and paired tests."""
