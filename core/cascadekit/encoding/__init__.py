"""What numbers, categories, dates and text become for a stage that reads a matrix."""
