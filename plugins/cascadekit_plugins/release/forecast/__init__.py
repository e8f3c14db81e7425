"""Predicts the release of formulations that have not been made."""
