"""Estimating which labels, regression targets, pairs or tuples are wrong."""

TRUST_THRESHOLD = 0.5
"""Below this trust a target is more probably wrong than correct, and is flagged."""
