"""Writes a new plugin package from templates."""
