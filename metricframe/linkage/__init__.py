"""Record linkage: comparing records column by column, and matching tables without all pairs."""
