"""Where folds are made and stages are fitted."""
