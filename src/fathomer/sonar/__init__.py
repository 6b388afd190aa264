"""Sonar patch matching, and the search, registration and mosaics built on it."""

import lazy_loader

# The public names are listed in __init__.pyi, and each loads its module on first use.
__getattr__, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)
