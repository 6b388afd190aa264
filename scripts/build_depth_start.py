"""Rebuild src/fathomer/depth/bundled/start, the weights from which the preset fast starts."""

import argparse
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import safetensors.torch
import torch
from torch import Tensor, nn
from torch.nn import functional
from varied_scenes import VariedScene, made_up_texture, real_texture

from fathomer.core.arrays import Array, size_of
from fathomer.core.hardware import keep_freed_memory
from fathomer.depth import simulate_stereo
from fathomer.depth.config import PIPELINE, DepthConfig
from fathomer.depth.data.options import FootageOptions
from fathomer.depth.data.source import open_stereo
from fathomer.depth.networks.network import STARTING_WEIGHTS, DepthNetwork
from fathomer.depth.networks.pretrained import load_dinov2, patch_features
from fathomer.depth.training.augmentation import as_float, jitter_colour
from fathomer.depth.training.guided_loss import Targets, guided_losses
from fathomer.depth.two_eyes.matcher import match_eyes
from fathomer.depth.two_eyes.settings import bundled_settings
from fathomer.io.images import as_image, resize
from fathomer.nn.blocks import wirings_of
from fathomer.reports.page import Report
from fathomer.training.job import Batch, Job, Position, Product, full_precision
from fathomer.training.options import TrainOptions

View = tuple[Array, Array, Array]  # an image, its parallax with 0 where that is unknown, and the relative deviation

SIZE, HALF_SIZE = (320, 256), (160, 128)
BASELINE_MM, TYPICAL_PARALLAX = 5.0, 0.065
# The frames that bundled weights may see, and each rig's baseline. The heart has none, so it lends only its texture.
REAL = {"hamlyn-6": (":20", 5.38), "hamlyn-20": (":13", 5.2), "heart-side-by-side.mp4": (":240:60", None)}
CROPS_A_PAIR, TEXTURES_A_PAIR, MADE_UP_TEXTURES = 12, 3, 150
STEREO_SCENES, STEREO_SEED = 120, 500  # of each kind; no test or benchmark uses this seed
TEACHER_GRID, TEACHER_STAGE, TEACHER_CHANNELS, TEACHER_WEIGHT = (8, 10), 3, 64, 0.05
VALIDATION_VIEWS = 100
_MIRRORED, _UPSIDE_DOWN, _SATURATION = 20, 21, 22  # columns of the noise that the library's augmentation leaves free

RECIPE: dict[str, Any] = {
    "start": "random",
    "loss": {"distance": 0.3},  # these views are of many rigs, so their distance can only be guessed
    "augmentation": {"colour": 1.0, "gamma": 0.15, "channel_gain": 0.08, "brightness": (0.85, 1.15)},
    "training": {
        "batch_size": 8,
        "learning_rate": 2.5e-3,
        "average": 0.0,
        "freeze_statistics": 0.9,
        "statistics_batches": 32,
        "hold_out_until": 1.0,
        "tolerance": 1.0,
    },
}
RECORD = np.dtype(
    [
        ("image", "u1", (*SIZE[::-1], 3)),
        ("hints", "<f2", (1, *HALF_SIZE[::-1])),
        ("deviations", "<f2", (1, *HALF_SIZE[::-1])),
        ("teacher", "<f2", (TEACHER_CHANNELS, *TEACHER_GRID)),
    ]
)


@dataclass(frozen=True)
class RealFrame:
    """A left frame at about the views' height, with maps of its size."""

    image: Array
    disparity_px: Array  # 0 outside the picture
    deviation: Array  # relative
    baseline_mm: float | None

    def window(self, rng: np.random.Generator, largest_share: float) -> tuple[slice, slice]:
        """Of the views' shape, and mostly inside the picture."""
        rows, columns = np.nonzero(self.disparity_px)
        tallest = min(np.ptp(rows), np.ptp(columns) * SIZE[1] / SIZE[0])
        height = int(tallest * largest_share * rng.uniform(0.75, 1))
        width = height * SIZE[0] // SIZE[1]
        top, left = (
            rng.integers(rows.min(), rows.max() - height + 1),
            rng.integers(columns.min(), columns.max() - width + 1),
        )
        return slice(top, top + height), slice(left, left + width)


def real_frames(stereo_data: Path) -> Iterator[RealFrame]:
    """With the disparity from both eyes."""
    for name, (frames, baseline_mm) in REAL.items():
        clip = open_stereo(stereo_data / name, FootageOptions(frames=frames))[0]
        for pair in clip.pairs(clip.indices):
            match = match_eyes(pair.left, pair.right, bundled_settings())
            size = size_of(match.disparity) if pair.left.shape[0] > 1.5 * SIZE[1] else size_of(pair.left)
            disparity = resize(match.disparity, size).clip(min=1)
            inside = resize(match.picture.astype(np.float32), size) > 0.99
            zoom = size[0] / pair.left.shape[1]
            deviation = resize(match.deviation, size) / disparity
            yield RealFrame(resize(pair.left, size), disparity * zoom * inside, deviation, baseline_mm)


def real_views(frames: list[RealFrame], rng: np.random.Generator) -> Iterator[View]:
    """Crops of the frames whose rig is known."""
    for frame in frames:
        for _ in range(CROPS_A_PAIR if frame.baseline_mm else 0):
            window = frame.window(rng, largest_share=1)
            disparity = frame.disparity_px[window]
            parallax = disparity / disparity.shape[1] * BASELINE_MM / frame.baseline_mm
            yield resize(frame.image[window], SIZE), parallax, frame.deviation[window]


def varied_views(frames: list[RealFrame], count: int, rng: np.random.Generator) -> Iterator[View]:
    """Simulated, with made-up textures and with those of the real frames."""
    textures = [made_up_texture(rng) for _ in range(MADE_UP_TEXTURES)]
    for frame in frames:
        textures += [real_texture(frame.image[frame.window(rng, largest_share=0.85)]) for _ in range(TEXTURES_A_PAIR)]
    for seed in range(count):
        image, focal_over_depth = VariedScene(seed, SIZE, textures).film()
        yield image, BASELINE_MM * focal_over_depth, np.zeros_like(focal_over_depth)


def stereo_simulator_views(work: Path) -> Iterator[View]:
    """Left frames of the library's simulator, with their true depth."""
    focal_px = 0.9 * SIZE[0]
    for hard in (False, True):
        footage = simulate_stereo(
            work / f"stereo-{hard}",
            STEREO_SCENES,
            2,
            SIZE,
            focal_px,
            seed=STEREO_SEED + hard,
            hard=hard,
            overwrite=True,
        )
        for file in sorted(footage.glob("left/*.png")):
            depth_mm = np.load(footage / "depth" / f"{file.stem}.npy")
            yield as_image(file), np.nan_to_num(BASELINE_MM * focal_px / SIZE[0] / depth_mm), np.zeros_like(depth_mm)


def write_views(views: Iterator[View], file: Path) -> None:
    """As records, without the teacher's features."""
    with file.open("wb") as records:
        for image, parallax, deviation in views:
            record = np.zeros((), RECORD)
            known = np.where(parallax > 0, parallax, np.nan).astype(np.float32)
            record["image"], record["hints"] = image, np.nan_to_num(cv2.resize(known, HALF_SIZE))
            record["deviations"] = cv2.resize(deviation.astype(np.float32), HALF_SIZE)
            records.write(record.tobytes())


@torch.no_grad()
def add_teacher_features(records: Array, teacher: str) -> None:
    """The principal components of DINOv2's last patch features."""
    dinov2 = load_dinov2(teacher, None)

    def features(images: Array) -> Tensor:
        with torch.autocast("cpu", torch.bfloat16):
            (last,) = patch_features(dinov2, as_float(torch.from_numpy(images.copy())), TEACHER_GRID, layers=[-1])
        return last.float().permute(0, 2, 3, 1)

    sample = features(records["image"][:: len(records) // 200]).flatten(0, 2)
    axes = torch.linalg.svd(sample - sample.mean(0), full_matrices=False).Vh[:TEACHER_CHANNELS]
    for first in range(0, len(records), 16):
        components = (features(records["image"][first : first + 16]) - sample.mean(0)) @ axes.T
        records["teacher"][first : first + 16] = components.permute(0, 3, 1, 2).numpy()


class StartJob(Job):
    """The guided loss on single views, while one of the encoder's maps learns to predict the teacher's features."""

    def __init__(self, config: DepthConfig, records: Array) -> None:
        super().__init__()
        self.config, self.records = config, records
        self.network = DepthNetwork(config.network)
        self.network.set_range(TYPICAL_PARALLAX, highest=TYPICAL_PARALLAX)
        self.student = nn.Conv2d(self.network.encoder.widths[TEACHER_STAGE], TEACHER_CHANNELS, kernel_size=1)
        self.examples, self.validation_examples = len(records) - VALIDATION_VIEWS, VALIDATION_VIEWS
        self.summary = {"views": self.examples}

    def load(self, indices: Array) -> Batch:
        return {name: torch.from_numpy(self.records[name][indices]) for name in RECORD.fields or ()}

    def losses(self, batch: Batch, position: Position) -> dict[str, Tensor]:
        noise = batch["noise"]
        axes = [axis for axis, column in ((3, _MIRRORED), (2, _UPSIDE_DOWN)) if noise[0, column] < 0.5]
        with full_precision(noise):
            image = as_float(batch["image"].flip([axis - 1 for axis in axes]))
            saturation = 0.6 + 0.6 * noise[:, _SATURATION, None, None, None]
            image = image.sub(image[:, 1:2]).mul_(saturation).add_(image[:, 1:2]).clamp_(min=0)
            image = jitter_colour(image, noise, self.config.augmentation)
        predictions, maps = self.network(image)
        guessed = self.student(maps[TEACHER_STAGE])
        with full_precision(noise):
            hints, deviations, taught = (batch[name].flip(axes).float() for name in ("hints", "deviations", "teacher"))
            terms = guided_losses(predictions[0].contiguous(), Targets.of(hints, deviations), self.config.loss)
            return terms | {
                "teacher": TEACHER_WEIGHT * (1 - functional.cosine_similarity(guessed.float(), taught)).mean()
            }

    def measure(self, network: nn.Module, indices: Array, device: torch.device) -> dict[str, Array]:
        batch = {name: values.to(device) for name, values in self.load(self.examples + indices).items()}
        predictions, _ = network(as_float(batch["image"]))
        targets = Targets.of(batch["hints"].float(), batch["deviations"].float())
        terms = guided_losses(predictions[0], targets, self.config.loss)
        return {name: np.full(len(indices), term.item()) for name, term in terms.items()}

    def score(self, measured: dict[str, Array]) -> dict[str, float]:
        return {"loss": float(measured["shape"].mean()), "distance": float(measured["distance"].mean())}

    def product(self, network: nn.Module, measured: dict[str, Array]) -> Product:
        return Product(graphs={}, wirings=wirings_of(network), details={}, samples=np.zeros(0))

    def illustrate(self, report: Report, network: nn.Module, measured: dict[str, Array]) -> None:
        report.text("Validation is on simulated views.")


def main() -> None:
    """Make the views if `work` does not hold them, train or resume, and copy the weights into the package."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("stereo_data", type=Path, help="the folder that holds the Hamlyn sequences and the heart")
    parser.add_argument("work", type=Path, help="a folder for 3 GB of views, and for the run")
    parser.add_argument("--views", type=int, default=7000)
    parser.add_argument("--steps", type=int, default=12000)
    parser.add_argument("--teacher", default="facebook/dinov2-small", help="a folder, or a hub name to download")
    options = parser.parse_args()
    keep_freed_memory()

    views_file, unfinished = options.work / "views", options.work / "unfinished-views"
    if not views_file.exists():
        options.work.mkdir(parents=True, exist_ok=True)
        frames, rng = list(real_frames(options.stereo_data)), np.random.default_rng(0)
        simulated = stereo_simulator_views(options.work), varied_views(frames, options.views, rng)
        write_views(chain(real_views(frames, rng), *simulated), unfinished)
        add_teacher_features(np.memmap(unfinished, RECORD), options.teacher)
        unfinished.rename(views_file)

    training = TrainOptions(config=RECIPE, steps=options.steps, resume=True)
    with PIPELINE.start(options.work / "run", training) as run:
        with run.seeded():
            job = StartJob(run.config, np.memmap(views_file, RECORD, mode="r"))
        trained = run.fit(job)
    weights = safetensors.torch.load_file(trained.path / "weights.safetensors")
    halved = {name: values.half() if values.ndim == 4 else values for name, values in weights.items()}
    STARTING_WEIGHTS.write_bytes(safetensors.torch.save(halved))
    print(trained.manifest.training)


if __name__ == "__main__":
    main()
