"""Writes fitted models to one file and reads them back, without pickle."""
