"""Where a table enters: its schema, and the one reader of cells, for features and targets."""
