"""Learners that take text columns and missing cells as they come."""
