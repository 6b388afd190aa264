"""Prediction speed at 256x512, what reduced precision changes, and the cost of a video and of one image."""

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

with scratch() as folder:
    footage = fathomer.depth.simulate_stereo(folder / "footage", 3, 2, (512, 256))
    file = footage / "left" / "00000.png"
    frame = as_image(file)
    for preset, steps in (("fast", 30), ("resnet18-unet", 3), ("paper-ssim", 3)):
        fathomer.depth.train(
            footage,
            folder / preset,
            preset=preset,
            steps=steps,
            config={"training": {"batch_size": 2, "validations": 1}},
        )
    engines = ["onnxruntime", "torch" if has_cuda() else "openvino"]
    models = {
        (name, engine): fathomer.load_depth(folder / name, engine)
        for name in ("fast", "resnet18-unet", "paper-ssim")
        for engine in engines
    }
    plain = DepthNetwork.load(models["paper-ssim", engines[0]].folder).eval()
    tensor = torch.from_numpy(frame).permute(2, 0, 1)[None].contiguous() / 255
    calls = {key: lambda model=model: model.predict(frame) for key, model in models.items()}
    seconds = side_by_side(
        {("paper-ssim", "plain fp32 PyTorch, network only"): torch.no_grad()(lambda: plain(tensor)), **calls}
    )
    header("preset", "engine", "whole predict call, ms", "times the paper in plain PyTorch")
    for key, value in seconds.items():
        row(*key, 1000 * value, next(iter(seconds.values())) / value)

    header("start-up included", "seconds")
    row(
        "fathomer depth predict, one image",
        min(command("depth", "predict", folder / "fast", file, "--out", folder / "out")[0] for _ in range(3)),
    )
    row(
        "import torch, plus one paper forward pass",
        min(run_python("-c", "import torch")[0] for _ in range(3)) + float(run_python("-c", PLAIN)[2]),
    )

    header("preset", "has an int8 copy", f"median change in disparity on {engines[1]}, %", "largest, %")
    real = data("stereo/hamlyn-6")
    for preset in ("fast", "paper-ssim"):
        config = {"training": {"batch_size": 2, "validations": 1}}
        model = fathomer.depth.train(
            real, folder / f"real-{preset}", preset=preset, steps=120, frames=":20", config=config
        )
        exact, reduced = (
            np.array(
                [one.disparity for one in fathomer.load_depth(model.path, engine).stream(real / "left", frames="20:")]
            )
            for engine in engines
        )
        change = np.nanpercentile(100 * np.abs(reduced / exact - 1), [50, 100])
        row(preset, "depth-int8.onnx" in model.manifest.checksums, *change)
