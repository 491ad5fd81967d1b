"""The losses. Those that learn from a target for each row are here, the others in subpackages."""
