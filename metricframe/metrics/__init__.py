"""Scores of a metric: classification, retrieval, clustering and verification."""
