import logging
import sys
from pathlib import Path

import numpy as np
import onnx
import pytest
import torch
from torch import nn

from fathomer.runtime.engine import onnxruntime_graph
from fathomer.runtime.graphs import GraphSpec
from fathomer.runtime.quantisation import quantise


class Small(nn.Module):
    def __init__(self):
        super().__init__()
        self.stem, self.body, self.head = nn.Conv2d(3, 8, 3), nn.Conv2d(8, 8, 3), nn.Conv2d(8, 1, 1)

    def forward(self, image):
        return (self.head(self.body(self.stem(image).relu()).relu()),)


@pytest.fixture(params=["tracing", pytest.param("torch.export", marks=pytest.mark.slow)])
def written(request, tmp_path):
    if request.param == "torch.export":
        request.getfixturevalue("without_tracing")
    torch.manual_seed(0)
    module = Small()
    GraphSpec(module, {"image": torch.zeros(1, 3, 9, 9)}, ("map",), {"image": {3: "width"}}).write(tmp_path / "a.onnx")
    return module, tmp_path / "a.onnx"


def test_a_graph_takes_other_sizes_and_names_no_path(written):
    module, file = written
    images = torch.rand(3, 3, 9, 14)
    np.testing.assert_allclose(onnxruntime_graph(file)(images.numpy())[0], module(images)[0].detach(), atol=1e-5)
    for private in (".py", sys.prefix, str(Path(__file__).parent), str(file.parent)):
        assert private.encode() not in file.read_bytes()


def test_int8_weights_cannot_overflow_a_cpu_without_vnni(written, tmp_path, monkeypatch):
    module, file = written
    images = torch.rand(4, 3, 9, 9)
    monkeypatch.setattr(logging.root, "handlers", [])
    quantise(file, tmp_path / "int8.onnx", [(images.numpy(),)])
    assert logging.root.handlers == []
    stored = [onnx.numpy_helper.to_array(tensor) for tensor in onnx.load(tmp_path / "int8.onnx").graph.initializer]
    (body,) = [weights for weights in stored if weights.dtype == np.int8 and weights.ndim == 4]
    assert 2 * 255 * np.abs(body.astype(int)).max() <= np.iinfo(np.int16).max
    outputs = onnxruntime_graph(tmp_path / "int8.onnx")(images.numpy())[0]
    np.testing.assert_allclose(outputs, module(images)[0].detach(), atol=0.01)
