"""The range that training covered, and the rules that all its rows obey."""
