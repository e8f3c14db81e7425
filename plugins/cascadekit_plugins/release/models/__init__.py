"""Equations of release, and what modifies them."""
