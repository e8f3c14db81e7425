"""Checks for plugin authors: what goes wrong with stages and diffusion models in practice."""

import lazy_loader

# Imported on first use, since only the fixture needs pytest.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
