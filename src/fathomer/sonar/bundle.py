"""Where the files that ship with Fathomer are."""

from pathlib import Path

BUNDLED = Path(__file__).parent / "bundled"
BASELINE_CALIBRATIONS = BUNDLED / "baselines.json"
EVIDENCE_GRAPH = BUNDLED / "evidence" / "evidence.onnx"
EVIDENCE_WEIGHTS = BUNDLED / "evidence" / "weights.safetensors"
