"""From a user's frame to a numeric matrix.

`frames` converts any library's frame to a `RawFrame`. `inference` picks a column type from `types`
for each column, and a `Schema` holds them. `training` fits the types that learn from the rows.
"""
