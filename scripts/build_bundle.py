"""Rebuild the files in src/fathomer/sonar/bundled from the Marine Debris watertank and turntable data."""

import argparse
import shutil
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import torch

import fathomer
from fathomer.io.files import write_json
from fathomer.runtime.graphs import GraphSpec, write_weights
from fathomer.runtime.model_folder import MANIFEST, WEIGHTS, ModelFolder, save_model
from fathomer.sonar.bundle import BUNDLED
from fathomer.sonar.data.options import ArrayKeys
from fathomer.sonar.data.pairs import PairSet
from fathomer.sonar.data.simulation.recordings import Seabed, loop_poses
from fathomer.sonar.data.simulation.scenes import SCENES
from fathomer.sonar.data.simulation.sensor import SimulatedSonar
from fathomer.sonar.data.sources import scoring_pairs
from fathomer.sonar.details import PLACE_GRAPH, Logistic
from fathomer.sonar.matching.baselines import BASELINES
from fathomer.sonar.networks.build import load_network
from fathomer.sonar.networks.filters import half_size
from fathomer.sonar.networks.places import Places
from fathomer.sonar.patches import PATCH, cut
from fathomer.sonar.training.place_loss import place_loss
from fathomer.sonar.training.views import drawn_from

TEST_CLASSES, VALIDATION_CLASSES = ["valve", "shampoo-bottle", "standing-bottle"], ["can", "hook"]
PLACE_BATCH, PLACE_LEARNING_RATE = 16, 0.004
SIMULATED_RANGES_M, SIMULATED_POSES, PATCHES_PER_FAN = (9, 15, 22), 12, 20


def turntable_classes(turntable: Path, out: Path) -> Path:
    """An object lying and standing looks like two things. The can stays out, since Can is a validation class."""
    for crop in turntable.glob("*/*.png"):
        if crop.parent.name != "can":
            pose = out / f"{crop.parent.name}-{crop.name.split('-')[1]}"
            pose.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(crop, pose / crop.name)
    return out


def build_matcher(sources: list[Path], scratch: Path, teacher: str, steps: int) -> None:
    """Train a model of the preset fast, and copy it into the package."""
    model = fathomer.sonar.train(sources, scratch, config={"network": {"teacher": teacher}}, steps=steps)
    (BUNDLED / "fast").mkdir(exist_ok=True)
    for name in (MANIFEST, *model.manifest.checksums):
        shutil.copyfile(model.path / name, BUNDLED / "fast" / name)
    print(model.manifest.training)


def calibrate_baselines(validation: PairSet) -> None:
    """Fit each baseline's probability."""
    fits = {}
    for name, method in BASELINES.items():
        raw = method(name).score(validation.patches, validation.pairs).raw
        fits[name] = Logistic.fit(raw, validation.labels).model_dump()
    write_json(BUNDLED / "baselines.json", fits)


def simulated_patches() -> np.ndarray:
    """Of every simulated scene, at several ranges."""
    rng, patches = np.random.default_rng(0), []
    for scene in SCENES:
        seabed = Seabed(0, scene)
        for far_m in SIMULATED_RANGES_M:
            for pose in loop_poses(SIMULATED_POSES):
                image = seabed.fan(pose, rng, SimulatedSonar(far_m)).image
                patches += [cut(image, x, y) for y, x in rng.choice(np.argwhere(image), PATCHES_PER_FAN)]
    return np.array(patches)


def build_places(training: PairSet, steps: int) -> None:
    """Train the bundled place descriptors anew, on more patches a step than the matcher's training spares for them."""
    torch.manual_seed(0)
    tank, simulated = half_size(torch.from_numpy(training.patches)), half_size(torch.from_numpy(simulated_patches()))
    places = Places()
    optimizer = torch.optim.AdamW(places.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, PLACE_LEARNING_RATE, total_steps=steps, pct_start=0.05)
    for step in range(steps):
        patches = torch.cat([drawn_from(tank, PLACE_BATCH * 3 // 4), drawn_from(simulated, PLACE_BATCH // 4)])
        loss = place_loss(places, patches, seabed=drawn_from(tank, PLACE_BATCH))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        schedule.step()
        if step % 500 == 0:
            print(f"places: step {step}, loss {loss.item():.2f}", flush=True)
    replace_places(places.eval())


def replace_places(places: Places) -> None:
    """Put the descriptors into the bundled model, and leave all its other weights and graphs as they are."""
    folder = ModelFolder.open(BUNDLED / "fast")
    network = load_network(folder)
    network.places = places
    graph = GraphSpec(
        network.graph(PLACE_GRAPH),
        inputs={"images": torch.ones(2, PATCH, PATCH, dtype=torch.uint8)},
        outputs=("places",),
        free_axes={"images": {1: "height", 2: "width"}, "places": {2: "rows", 3: "columns"}},
    )
    files = {name: partial(shutil.copyfile, folder.file(name)) for name in folder.manifest.checksums}
    files |= {WEIGHTS: partial(write_weights, network), PLACE_GRAPH: graph.write}
    save_model(folder.path, folder.manifest, files)


def main() -> None:
    """Build everything, or the place descriptors alone."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sonar_data", type=Path, help="the folder that holds watertank and turntable")
    parser.add_argument("--steps", type=int, default=5000)
    parser.add_argument("--place-steps", type=int, default=4000)
    parser.add_argument("--only-places", action="store_true", help="keep all but the place descriptors")
    parser.add_argument("--teacher", default="microsoft/resnet-50", help="a ResNet's folder, or a hub name to download")
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as folder:
        pairs = Path(folder, "d.h5")
        fathomer.sonar.make_pairs(options.sonar_data / "watertank", pairs, TEST_CLASSES, VALIDATION_CLASSES)
        if not options.only_places:
            turntable = turntable_classes(options.sonar_data / "turntable", Path(folder, "turntable"))
            build_matcher([pairs, turntable], Path(folder, "model"), options.teacher, options.steps)
            calibrate_baselines(scoring_pairs(pairs, "validation", ArrayKeys()))
        build_places(scoring_pairs(pairs, "train", ArrayKeys()), options.place_steps)


if __name__ == "__main__":
    main()
