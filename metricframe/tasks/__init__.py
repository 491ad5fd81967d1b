"""One task per kind of supervision: how to read, split, weight, screen and score it."""
