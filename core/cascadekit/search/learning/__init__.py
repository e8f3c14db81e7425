"""Learns a portfolio: records what candidates predict on many tables, and replays that."""
