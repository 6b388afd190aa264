"""Loading a pretrained network from a folder or the Hugging Face hub."""

import os
from typing import Any

from fathomer.core.errors import InputError


def import_transformers(needed_by: str) -> Any:
    """The optional library, with its telemetry off."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    try:
        import transformers
    except ImportError:
        raise InputError(needed_by, "it needs transformers", "Install Fathomer's accurate extra") from None
    return transformers


def load_pretrained(architecture: str, name: str, option: str) -> Any:
    """A model of one of transformers' classes, which the user named with `option`."""
    model_type = getattr(import_transformers(option), architecture)
    for local in (True, False):  # the hub is asked only for what is not already here
        try:
            return model_type.from_pretrained(name, local_files_only=local, use_safetensors=True)
        except (OSError, ValueError):
            continue
    raise InputError(name, f"no {architecture} could be loaded from it", f"Give a folder or a hub name with {option}")
