"""Pictures of cascades and their results. Each takes `ax=` and returns a matplotlib `Figure`."""

from cascadekit.lazy import attach_stub

__getattr__, __dir__, __all__ = attach_stub(__name__, __file__)
