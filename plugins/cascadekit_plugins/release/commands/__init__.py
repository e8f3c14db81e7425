"""The `cascadekit release` commands."""
