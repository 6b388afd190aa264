"""Rebuild src/fathomer/sonar/bundled/evidence: the network that tells structure from blank patches and speckle.

Patches without evidence are all made up. Patches with it are real objects and seabed, and drawn shapes and textures
under the same made-up speckle, so that the network cannot get by with telling real pixels from made-up ones.
"""

import argparse
from pathlib import Path

import cv2
import numpy as np
import torch
from small_networks import optimise, wreck_windows
from torch.nn import functional

from fathomer.runtime.graphs import GraphSpec, write_weights
from fathomer.sonar.bundle import EVIDENCE_GRAPH, EVIDENCE_WEIGHTS
from fathomer.sonar.data.labelled import Labelled
from fathomer.sonar.data.pairs import NO_CLASS
from fathomer.sonar.data.protocol import build_part
from fathomer.sonar.data.splits import split
from fathomer.sonar.networks.evidence import EvidenceNetwork, scaled_detail
from fathomer.sonar.patches import PATCH, cut, resize_fan

BATCH, LEARNING_RATE = 128, 0.008
COLUMNS, ROWS = np.meshgrid(*[np.linspace(-1, 1, PATCH, dtype=np.float32)] * 2)
rng = np.random.default_rng(0)


def sometimes(share):
    return rng.random() < share


def log_uniform(low, high):
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def standardised(values):
    return (values - values.mean()) / (values.std() + 1e-9)


def slope():
    """From -1 to 1 across the patch, in any direction."""
    angle = rng.uniform(0, 2 * np.pi)
    return float(np.cos(angle)) * COLUMNS + float(np.sin(angle)) * ROWS


def speckle(grain_px):
    """Noise of unit strength. Its grain may be smooth, blocky, drawn out or turned, and its values skewed."""
    stretch = log_uniform(1, 8) if sometimes(0.5) else 1
    grains = rng.permutation([grain_px, max(grain_px / stretch, 0.5)])
    blurred = sometimes(0.55)
    # Noise is drawn coarsely and then enlarged, which is quicker than a wide blur.
    zooms = np.maximum(grains / 4, 1) if blurred else np.maximum(grains, 1)
    if sometimes(0.5):
        zooms = zooms.round()
    margin = 12
    shape = (np.ceil(1.42 * PATCH / zooms[::-1]).astype(int) + margin).tolist()
    noise = rng.standard_normal((*shape, 2), np.float32)
    skew_first = sometimes(0.6) if not blurred else sometimes(0.3)
    if skew_first:
        noise = skewed(noise)
    if blurred:
        widths = grains / zooms / 2.5
        if sometimes(0.2):
            noise = cv2.blur(noise, np.maximum(3 * widths, 1).astype(int).tolist())
        else:
            noise = cv2.GaussianBlur(noise, (0, 0), sigmaX=widths[0], sigmaY=widths[1])
    turn = cv2.getRotationMatrix2D((0, 0), rng.uniform(0, 180) if sometimes(0.35) else 0, 1)[:, :2]
    linear = turn * zooms
    centre = np.array(shape[::-1]) // 2 + (rng.random(2) if sometimes(0.5) else 0.5)
    offset = (PATCH - 1) / 2 - linear @ centre
    smooth = [cv2.INTER_LINEAR, cv2.INTER_CUBIC]
    method = rng.choice(smooth if blurred else [*smooth, cv2.INTER_NEAREST])
    noise = cv2.warpAffine(noise, np.c_[linear, offset], (PATCH, PATCH), flags=method)
    return standardised(noise if skew_first else skewed(standardised(noise)))


def skewed(noise):
    """From two channels of normal noise to one of a usual distribution of echoes."""
    power = noise[..., 0] ** 2 + noise[..., 1] ** 2
    choice = rng.integers(6)
    if choice == 0:
        return np.tanh(0.8 * noise[..., 0])  # about uniform
    if choice == 1:
        return power  # exponential: an echo's intensity
    if choice == 2:
        return np.sqrt(power)  # Rayleigh: its amplitude
    if choice == 3:
        return np.log(power + 0.02)  # in decibels
    if choice == 4:
        return np.exp(rng.uniform(0.1, 0.7) * noise[..., 0])
    return noise[..., 0]


def recorded(values):
    """As 8-bit pixels, sometimes under uneven gain, cut by the fan's rim or compressed."""
    if sometimes(0.3):
        values = values * np.exp(rng.uniform(0, 0.6) * slope())
    pixels = np.clip(np.rint(values), 0 if sometimes(0.5) else 1, 255).astype(np.uint8)
    if sometimes(0.08):
        pixels = cv2.imdecode(cv2.imencode(".jpg", pixels)[1], cv2.IMREAD_GRAYSCALE)
    while sometimes(0.25):
        pixels = pixels * (slope() + rng.uniform(-0.2, 0.2) * slope() ** 2 < rng.uniform(0.15, 0.9))
    if sometimes(0.05):  # a small crop, padded
        pixels = pixels * (np.abs(COLUMNS) < rng.uniform(0.5, 1)) * (np.abs(ROWS) < rng.uniform(0.5, 1))
    return pixels


def without_evidence():
    level = rng.uniform(15, 200) if sometimes(0.85) else rng.choice([1, 3, 250, 255, 280])
    if sometimes(0.05):
        return recorded(np.full((PATCH, PATCH), level, np.float32))
    if sometimes(0.03):  # hot pixels
        return recorded(level + 200 * (rng.random((PATCH, PATCH)) < log_uniform(1e-4, 0.05)))
    noise = speckle(log_uniform(0.8, 56))
    if sometimes(0.25):
        noise = noise + rng.uniform(0, 0.2) * speckle(1)
    return recorded(level * (1 + log_uniform(0.01, 1) * noise))


def drawn_shapes():
    """A few bright or dark strokes, discs and boxes, from -1 to 1."""
    canvas = np.zeros((PATCH, PATCH), np.float32)
    for number in range(rng.integers(1, 5)):
        value = 1.0 if number == 0 and sometimes(0.85) else rng.uniform(-1, 1)
        start, end = rng.integers(18, PATCH - 18, (2, 2)).tolist()
        thickness = int(rng.choice([2, 4, 7]))
        choice = rng.integers(3)
        if choice == 0:
            cv2.line(canvas, start, end, value, thickness + 1)
        elif choice == 1:
            axes = rng.integers(4, 28, 2).tolist()
            cv2.ellipse(canvas, start, axes, rng.uniform(0, 180), 0, 360, value, -1 if sometimes(0.5) else thickness)
        else:
            cv2.rectangle(canvas, start, end, value, -1 if sometimes(0.5) else thickness)
    canvas = cv2.GaussianBlur(canvas, (0, 0), log_uniform(0.4, 3))
    return canvas / (np.abs(canvas).max() + 1e-9)


def drawn_object():
    scene = rng.uniform(30, 130) * np.exp(rng.uniform(0.5, 1.4) * drawn_shapes())
    if sometimes(0.4):
        scene = scene * mottle(rng.uniform(0.03, 0.2))
    contrast = 0 if sometimes(0.1) else log_uniform(0.04, 0.35)
    return recorded(scene * (1 + contrast * speckle(log_uniform(0.8, 7))))


def mottle(contrast):
    """A seabed's reflectivity, which varies over many grains of speckle."""
    grain_px = log_uniform(5, 30)
    texture = standardised(speckle(grain_px) + rng.random() ** 2 * speckle(grain_px / 2.5))
    return np.exp(contrast * texture.clip(-3, 3))


def even_texture():
    contrast = rng.uniform(0.1, 0.5)
    scene = rng.uniform(30, 130) * mottle(contrast)
    return recorded(scene * (1 + contrast * log_uniform(0.3, 2) * speckle(log_uniform(0.8, 3))))


def real_evidence(patch):
    """A real patch at another size, and sometimes under more speckle."""
    side = round(PATCH * log_uniform(0.35, 1.3)) if sometimes(0.6) else PATCH
    x, y = PATCH // 2 + rng.uniform(-0.12, 0.12, 2) * side
    patch = resize_fan(cut(patch, x, y, side), (PATCH, PATCH))
    if sometimes(0.3):
        patch = cv2.warpAffine(
            patch,
            cv2.getRotationMatrix2D((PATCH / 2, PATCH / 2), rng.uniform(-70, 70), 1),
            (PATCH, PATCH),
            flags=cv2.INTER_NEAREST,
            borderMode=cv2.BORDER_REFLECT,
        )
    values = 255 * (patch / np.float32(255)) ** log_uniform(0.7, 2) * log_uniform(0.7, 1.6)
    if sometimes(0.25):
        values = values * (1 + rng.uniform(0, 0.2) * speckle(log_uniform(0.8, 3)))
    return recorded(values) * (patch > 0)


def real_sources(sonar_data):
    """The bundled matcher's own training objects, and wrecks and seabed from a second sonar."""
    tank = Labelled.find(sonar_data / "watertank")
    part = build_part(tank, *split(tank)["train"], PATCH, [0])
    crops = [file for file in sorted(sonar_data.glob("turntable/*/*.png")) if file.parent.name != "can"]
    turntable = []
    for file in crops:
        crop = cv2.imread(file, cv2.IMREAD_GRAYSCALE)
        turntable += [resize_fan(crop, (PATCH, PATCH)), cut(crop, crop.shape[1] / 2, crop.shape[0] / 2)]
    wrecks = wreck_windows(sonar_data, count=600, selectivity=4, rng=rng)
    objects = part.patches[part.classes != NO_CLASS]
    return [objects, objects, objects, np.array(turntable), np.array(turntable), wrecks]


def examples(sonar_data, count):
    """Patches, and the probability of structure that the network should give each."""
    sources = real_sources(sonar_data)

    def real_object():
        source = sources[rng.integers(len(sources))]
        return real_evidence(source[rng.integers(len(source))])

    # An even texture is half way: it may match, but only a patch that it also correlates with.
    kinds = [  # what makes a patch, its share of the examples and its target
        (without_evidence, 0.36, 0.0),
        (even_texture, 0.14, 0.15),
        (drawn_object, 0.12, 1.0),
        (real_object, 0.38, 1.0),
    ]
    patches, targets = [], []
    for make, share, target in kinds:
        for _ in range(round(share * count)):
            patches.append(make())
            targets.append(target)
    return torch.from_numpy(np.array(patches)), torch.tensor(targets)


def trained(patches, targets, steps):
    details = torch.cat([scaled_detail(chunk).half() for chunk in patches.split(256)])
    torch.manual_seed(0)
    network = EvidenceNetwork().to(memory_format=torch.channels_last)

    def next_loss():
        rows = torch.randint(len(details), (BATCH,))
        batch = details[rows].float().flip([axis for axis in (2, 3) if sometimes(0.5)])
        logits = network.structure_logits(batch.mT if sometimes(0.5) else batch)
        return functional.binary_cross_entropy_with_logits(logits, targets[rows])

    optimise(network, next_loss, steps, LEARNING_RATE, warm_up=0.3)
    return network.to(memory_format=torch.contiguous_format).eval()


def write(network):
    EVIDENCE_WEIGHTS.parent.mkdir(exist_ok=True)
    write_weights(network, EVIDENCE_WEIGHTS)
    example = {"patches": torch.ones(2, PATCH, PATCH, dtype=torch.uint8)}
    GraphSpec(network, example, ("evidence",)).write(EVIDENCE_GRAPH)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sonar_data", type=Path, help="the folder that holds watertank, turntable and gemini-wrecks")
    parser.add_argument("--patches", type=int, default=60_000)
    parser.add_argument("--steps", type=int, default=5000)
    options = parser.parse_args()
    write(trained(*examples(options.sonar_data, options.patches), options.steps))
