"""One-eye prediction: its speed at 256x512, the cost of one image, and what reduced precision changes."""

from functools import partial

import numpy as np
import torch
from common import command, data, header, row, run_python, scratch, side_by_side

import fathomer
from fathomer.core.hardware import has_cuda
from fathomer.depth.networks.network import DepthNetwork
from fathomer.io.images import as_image

PLAIN = """
import torch
from fathomer.depth.config import NetworkSettings
from fathomer.depth.networks.network import DepthNetwork
import time
network = DepthNetwork(NetworkSettings()).eval()
begun = time.perf_counter()
with torch.no_grad():
    network(torch.rand(1, 3, 256, 512))
print(time.perf_counter() - begun)
"""

STEPS = {"fast": 30, "resnet18-unet": 3, "paper-ssim": 3}
QUICK = {"training": {"batch_size": 2, "validations": 1}}
ENGINES = ("onnxruntime", "torch" if has_cuda() else "openvino")


def whole_calls(folder, frame):
    models = {(preset, engine): fathomer.load_depth(folder / preset, engine) for preset in STEPS for engine in ENGINES}
    plain = torch.no_grad()(DepthNetwork.load(models["paper-ssim", ENGINES[0]].folder).eval())
    tensor = torch.from_numpy(frame).permute(2, 0, 1)[None].contiguous() / 255
    baseline = ("paper-ssim", "plain fp32 PyTorch, network only")
    calls = {baseline: partial(plain, tensor)} | {key: partial(model.predict, frame) for key, model in models.items()}
    seconds = side_by_side(calls)
    header("preset", "engine", "whole predict call, ms", "times the paper in plain PyTorch")
    for key, value in seconds.items():
        row(*key, 1000 * value, seconds[baseline] / value)


def start_up(folder, file):
    predicting = min(command("depth", "predict", folder / "fast", file, "--out", folder / "out")[0] for _ in range(3))
    importing = min(run_python("-c", "import torch")[0] for _ in range(3))
    header("start-up included", "seconds")
    row("fathomer depth predict, one image", predicting)
    row("import torch, plus one paper forward pass", importing + float(run_python("-c", PLAIN)[2]))


def reduced_precision(folder):
    header("preset", f"median change in disparity on {ENGINES[1]}, %", "largest, %")
    real = data("stereo/hamlyn-6")
    for preset in ("fast", "paper-ssim"):
        out = folder / f"real-{preset}"
        fathomer.depth.train(real, out, preset=preset, steps=120, frames=":20", config=QUICK)
        disparities = []
        for engine in ENGINES:
            results = fathomer.load_depth(out, engine).stream(real / "left", frames="20:")
            disparities.append(np.array([result.disparity for result in results]))
        exact, reduced = disparities
        row(preset, *np.nanpercentile(100 * np.abs(reduced / exact - 1), [50, 100]))


with scratch() as folder:
    footage = fathomer.depth.simulate_stereo(folder / "footage", 3, 2, (512, 256))
    for preset, steps in STEPS.items():
        fathomer.depth.train(footage, folder / preset, preset=preset, steps=steps, config=QUICK)
    whole_calls(folder, as_image(footage / "left" / "00000.png"))
    start_up(folder, footage / "left" / "00000.png")
    reduced_precision(folder)
