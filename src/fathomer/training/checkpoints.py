"""Writing and reading the checkpoint from which a run resumes."""

from pathlib import Path
from pickle import UnpicklingError
from typing import Any

import torch
from lightning.pytorch.plugins import CheckpointIO

from fathomer.core.errors import InputError
from fathomer.io.files import replacing


class SafeCheckpoints(CheckpointIO):
    """Checkpoints that are replaced atomically and read without unpickling."""

    def save_checkpoint(self, checkpoint: dict[str, Any], path: Any, storage_options: Any = None) -> None:
        with replacing(Path(path)) as scratch, scratch.open("wb") as file:
            try:
                torch.save(checkpoint, file)
            except RuntimeError as error:
                # On a full disk, PyTorch's own error hides the file's OSError, which names the cause.
                raise (error.__context__ or error) from None

    def load_checkpoint(self, path: Any, map_location: Any = None, weights_only: Any = None) -> dict[str, Any]:
        try:
            return torch.load(path, map_location="cpu", weights_only=True)
        except (RuntimeError, UnpicklingError, EOFError, OSError):
            raise InputError(path, "the checkpoint is damaged", "Go on from the model with --from") from None

    def remove_checkpoint(self, path: Any) -> None:
        Path(path).unlink(missing_ok=True)
