"""Self-contained HTML pages of text, tables and figures."""

from cascadekit.lazy import attach_stub

__getattr__, __dir__, __all__ = attach_stub(__name__, __file__)
