"""The reference set, the search for its nearest neighbors, and their weighting."""
