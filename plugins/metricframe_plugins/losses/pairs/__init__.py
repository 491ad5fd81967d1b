"""Losses that learn from similar and dissimilar pairs."""
