"""Commands that name built-in stages."""
