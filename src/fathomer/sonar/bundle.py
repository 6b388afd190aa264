"""Where the files that ship with Fathomer are."""

from pathlib import Path

from fathomer.core.arrays import PathLike

BUNDLED = Path(__file__).parent / "bundled"
BASELINE_CALIBRATIONS = BUNDLED / "baselines.json"
EVIDENCE_GRAPH = BUNDLED / "evidence" / "evidence.onnx"
EVIDENCE_WEIGHTS = BUNDLED / "evidence" / "weights.safetensors"


def model_path(model: PathLike) -> PathLike:
    """A model's folder; "bundled" names the matcher that ships with Fathomer."""
    return BUNDLED / "fast" if str(model) == "bundled" else model
