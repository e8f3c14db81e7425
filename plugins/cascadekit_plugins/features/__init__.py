"""Stages that make new columns for a learner."""
