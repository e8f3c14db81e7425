"""Fold models, conformal scores and the target's range, from which intervals come."""
