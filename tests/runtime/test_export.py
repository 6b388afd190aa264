import numpy as np
import pytest
import torch

import fathomer
from fathomer.runtime.export import Exportable, write_export
from fathomer.runtime.graphs import GraphSpec


class Doubling(torch.nn.Module):
    def forward(self, values):
        return (2 * values,)


@pytest.mark.parametrize("difference", [0.01, np.nan])
def test_an_export_that_fails_its_check_on_any_batch_is_not_written(tmp_path, difference):
    differences = iter([0.0, difference])
    spec = GraphSpec(Doubling(), {"values": torch.zeros(2)}, ("doubled",))
    batches = [(np.ones(3, np.float32),)] * 2
    exportable = Exportable(spec, {}, batches, "ones", lambda inputs, outputs: next(differences), "difference")
    with pytest.raises(fathomer.FathomerError, match="Nothing was written"):
        write_export(exportable, tmp_path / "a.onnx", int8=False)
    assert not list(tmp_path.iterdir())


@pytest.mark.slow
def test_the_bundled_matcher_exports_by_torch_export(without_tracing):
    export = fathomer.export("bundled", "matcher.onnx")
    assert export.difference < 1e-4 and b".py" not in export.path.read_bytes()
