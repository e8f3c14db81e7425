"""Held-out scores, comparisons, intervals and explanations."""
