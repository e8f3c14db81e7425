"""What the search tries by default."""
