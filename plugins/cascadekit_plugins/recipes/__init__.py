"""Ready-made cascades."""
