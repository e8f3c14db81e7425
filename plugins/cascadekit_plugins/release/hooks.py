"""Registers the release plugins."""
