"""Accuracy studies. Each is a module to run, and prints a Markdown table."""
