"""Registers the portfolio."""
