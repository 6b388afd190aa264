"""Depth in millimetres: from both eyes with no training, or from one eye after it."""

import lazy_loader

# The public names are listed in __init__.pyi, and each loads its module on first use.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
