"""The error by which a model is refused."""

from cascadekit import CascadeError


class ExportError(CascadeError):
    """Part of a model cannot be written so that it predicts as in Python."""
