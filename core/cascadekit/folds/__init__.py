"""Where folds are made: one split plan for the whole graph."""
