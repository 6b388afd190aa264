"""Loading a pretrained network from a folder or the Hugging Face hub."""

import re
from typing import Annotated, Any

from pydantic import PlainSerializer

from fathomer.core.errors import InputError
from fathomer.core.guest import environment_defaults

WITHHELD = "(a private name, which was not stored)"
_PUBLIC_NAMES = re.compile(r"facebook/dinov2-[a-z]+|microsoft/resnet-\d+")


def name_to_store(name: str) -> str:
    """A model's name as files may hold it. Only the makers' own hub names are kept, since a path can name a patient.

    >>> name_to_store("facebook/dinov2-base"), name_to_store("jane-doe/encoder")
    ('facebook/dinov2-base', '(a private name, which was not stored)')
    """
    return name if _PUBLIC_NAMES.fullmatch(name) else WITHHELD


PretrainedName = Annotated[str, PlainSerializer(name_to_store, when_used="json")]
"""The type of a setting that holds a folder or a hub name."""


def import_transformers(needed_by: str) -> Any:
    """The optional library, with its telemetry off. The hub's client reads that choice once, as it loads."""
    try:
        with environment_defaults(HF_HUB_DISABLE_TELEMETRY="1"):
            import transformers
    except ImportError:
        raise InputError(needed_by, "it needs transformers", "Install Fathomer's accurate extra") from None
    return transformers


def load_pretrained(architecture: str, name: str, option: str) -> Any:
    """A model of one of transformers' classes, which the user named with `option`."""
    if name == WITHHELD:
        raise InputError(option, "a private name is not stored with the other settings", "Give it again")
    model_type = getattr(import_transformers(option), architecture)
    for local_files_only in (True, False):  # the hub is asked only for what is not already here
        try:
            with environment_defaults(USE_HUB_KERNELS="NO"):  # else it may download kernels for a GPU, unasked
                return model_type.from_pretrained(name, local_files_only=local_files_only, use_safetensors=True)
        except (OSError, ValueError):
            continue
    raise InputError(name, f"no {architecture} could be loaded from it", f"Give a folder or a hub name with {option}")
