import json
import os
import shutil
import signal
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, settings

import fathomer
from fathomer.cli import main
from tests.support import TINY_DEPTH, TINY_SONAR

settings.register_profile(
    "seeded",
    derandomize=True,
    deadline=None,
    database=None,
    max_examples=int(os.environ.get("FATHOMER_FUZZ_EXAMPLES", 60)),
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")


@pytest.fixture(scope="session", autouse=True)
def ctrl_c_is_heard():
    """A shell starts a background job with Ctrl-C ignored, and a test that stops a camera would then never end."""
    signal.signal(signal.SIGINT, signal.default_int_handler)


@pytest.fixture(scope="session")
def real():
    if not os.environ.get("FATHOMER_TEST_DATA"):
        pytest.skip("FATHOMER_TEST_DATA is not set")
    return Path(os.environ["FATHOMER_TEST_DATA"])


@pytest.fixture(scope="session")
def footage(tmp_path_factory):
    """Twelve simulated pairs of 240x192, with focal length 216 px and baseline 5 mm."""
    return fathomer.depth.simulate_stereo(tmp_path_factory.mktemp("stéréo footage"), 2, 6, (240, 192), seed=1)


@pytest.fixture(scope="session")
def depth_model(footage, tmp_path_factory):
    return fathomer.depth.train(
        footage, tmp_path_factory.mktemp("depth") / "modèle 1", config=TINY_DEPTH, steps=80
    ).path


@pytest.fixture(scope="session")
def labelled(tmp_path_factory):
    return fathomer.sonar.simulate_labelled(tmp_path_factory.mktemp("labelled"), 30)


@pytest.fixture(scope="session")
def pairs_file(labelled, tmp_path_factory):
    path = tmp_path_factory.mktemp("pairs") / "pairs.h5"
    fathomer.sonar.make_pairs(labelled, path)
    return path


@pytest.fixture(scope="session")
def pair_model(pairs_file, tmp_path_factory):
    out = tmp_path_factory.mktemp("sonar") / "model"
    return fathomer.sonar.train(pairs_file, out, preset="densenet-two-channel", config=TINY_SONAR, steps=20).path


@pytest.fixture(scope="session")
def survey(tmp_path_factory):
    return fathomer.sonar.simulate_survey(tmp_path_factory.mktemp("survey"), 8, seed=2, share_of_loop=0.1)


@pytest.fixture
def cli(capsys):
    """Runs the command in this process."""

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as stop:
            main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        return SimpleNamespace(
            status=stop.value.code, out=out, err=err, json=json.loads(out) if "--json" in arguments and out else None
        )

    return run


@pytest.fixture
def visit():
    """Opens a page in Chromium. A script error, a dialog or a request to the network fails the test."""
    playwright = pytest.importorskip("playwright.sync_api")
    executable = shutil.which("chromium") or shutil.which("chromium-browser") or pytest.skip("there is no Chromium")
    faults = []
    with playwright.sync_playwright() as driver:
        flags = [
            "--disable-background-networking",
            "--disable-quic",
            "--use-angle=swiftshader",
            "--enable-unsafe-swiftshader",
        ]
        page = driver.chromium.launch(executable_path=executable, args=flags).new_page(
            viewport={"width": 1200, "height": 900}
        )
        page.on("pageerror", faults.append)
        page.on("dialog", faults.append)
        page.on(
            "request", lambda request: request.url.startswith(("file:", "data:", "blob:")) or faults.append(request.url)
        )

        def go(path):
            page.goto(path.resolve().as_uri())
            return page

        yield go
    assert not faults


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


@pytest.fixture(scope="session")
def dinov2_folder(tmp_path_factory):
    """A tiny DINOv2 with random weights."""
    transformers = pytest.importorskip("transformers")
    config = transformers.Dinov2Config(hidden_size=16, num_hidden_layers=2, num_attention_heads=2, image_size=56)
    folder = tmp_path_factory.mktemp("dinov2")
    transformers.Dinov2Model(config).save_pretrained(folder)
    return folder
