"""The selector of the search, which shrinks its weights where rows are few."""
