"""Tools for asking which wiring is better."""
