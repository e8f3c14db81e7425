"""Formulation design on a fitted cascade: what to make, and what to try next.

It is an application of the framework, and uses its public names only. `optimize` and `suggest` are
names of `cascadekit` itself.
"""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
