"""Losses that learn from triplets and quadruplets."""
