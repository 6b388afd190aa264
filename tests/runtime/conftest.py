import pytest


@pytest.fixture
def without_tracing(monkeypatch):
    """PyTorch as it will be once its tracing exporter has been removed."""
    import torch

    export = torch.onnx.export

    def by_torch_export_only(*arguments, dynamo=True, **options):
        if not dynamo:
            raise NotImplementedError("the TorchScript exporter has been removed")
        return export(*arguments, **options)

    monkeypatch.setattr(torch.onnx, "export", by_torch_export_only)
