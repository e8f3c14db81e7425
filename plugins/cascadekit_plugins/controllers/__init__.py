"""Stages that wrap a learner, and decide which rows it is fed and for how long."""
