"""Changing a setting of the whole process for the length of a block, so that the host program finds it as it was."""

import logging
import os
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress


@contextmanager
def environment_defaults(**defaults: str) -> Iterator[None]:
    """Set these variables unless the user has. Afterwards they are gone, as are any that libraries set in the block.

    >>> with environment_defaults(FATHOMER_EXAMPLE="1"):
    ...     os.environ["FATHOMER_EXAMPLE"]
    '1'
    >>> "FATHOMER_EXAMPLE" in os.environ
    False
    """
    names_before = set(os.environ)
    for name, value in defaults.items():
        os.environ.setdefault(name, value)
    try:
        yield
    finally:
        for name in set(os.environ) - names_before:
            os.environ.pop(name, None)


@contextmanager
def only_errors_logged(logger_name: str) -> Iterator[None]:
    """Quieten a library's logger."""
    logger = logging.getLogger(logger_name)
    level = logger.level
    logger.setLevel(logging.ERROR)
    try:
        yield
    finally:
        logger.setLevel(level)


@contextmanager
def ignoring_warnings(module: str = "", category: type[Warning] = Warning) -> Iterator[None]:
    """Ignore a category of warnings from the modules whose names match a pattern.

    This adds one filter and takes it out again. `warnings.catch_warnings` swaps the whole list, which on a thread
    can lose the host's filters or keep ours for good.
    """
    own_filter = ("ignore", None, category, re.compile(module), 0)
    filters = warnings.filters
    assert isinstance(filters, list)
    filters.insert(0, own_filter)
    try:
        yield
    finally:
        with suppress(ValueError):  # the host has reset its filters
            filters.remove(own_filter)
