"""What the scripts that build the bundled sonar networks share: their data, and training a network that is no model.

The place descriptors and the evidence network have no validation, settings or model folder of their own, which is all
that `fathomer.training` would add.
"""

from collections.abc import Callable
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

import fathomer
from fathomer.sonar.patches import band_pass, blur, cut


def optimise(network: nn.Module, next_loss: Callable[[], Tensor], steps: int, rate: float, warm_up: float) -> None:
    """Train in place with AdamW. The learning rate rises for the share `warm_up` of the steps, and then falls."""
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, rate, total_steps=steps, pct_start=warm_up)
    for step in range(steps):
        loss = next_loss()
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()
        if step % 500 == 0:
            print(f"step {step}: loss {loss.item():.3f}", flush=True)


def wreck_windows(sonar_data: Path, count: int, selectivity: float, rng: np.random.Generator) -> np.ndarray:
    """About `count` windows of each Gemini run. A place's chance is its structure to the power `selectivity`."""
    windows = []
    for run in sorted(folder for folder in (sonar_data / "gemini-wrecks").iterdir() if folder.is_dir()):
        recording = fathomer.sonar.open_recording(run, fov_deg=120, range_direction="right")
        for fan in recording:
            weights = blur(band_pass(fan.image, 4, 16) ** 2, 8).ravel().astype(float) ** selectivity
            for pixel in rng.choice(len(weights), count // len(recording) + 1, p=weights / weights.sum()):
                y, x = np.unravel_index(pixel, fan.image.shape)
                windows.append(cut(fan.image, x, y))
    return np.array(windows)
