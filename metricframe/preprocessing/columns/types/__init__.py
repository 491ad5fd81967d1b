"""The column types. Each recognizes, parses and encodes one kind of column."""
