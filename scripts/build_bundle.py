"""Rebuild the files in src/fathomer/sonar/bundled from the Marine Debris data and two Gemini runs."""

import argparse
import shutil
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import torch
from small_networks import optimise, wreck_windows

import fathomer
from fathomer.io.files import write_json
from fathomer.runtime.graphs import GraphSpec, write_weights
from fathomer.runtime.model_folder import WEIGHTS, ModelFolder, save_model
from fathomer.sonar.bundle import BUNDLED
from fathomer.sonar.data.options import ArrayKeys
from fathomer.sonar.data.pairs import NO_CLASS, PairSet, write_pairs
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
WINDOWS_A_WRECK = 200  # together a tenth of all seabed; a sixth did a little worse on held-out classes
REFIT_SHARE = 0.3  # of the first run's steps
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


def with_wrecks(pairs: Path, sonar_data: Path, out: Path) -> Path:
    """The pairs file with another sonar's windows as further seabed, to put made-up objects on and to match."""
    parts = {part: scoring_pairs(pairs, part, ArrayKeys()) for part in ("train", "validation")}
    windows = wreck_windows(sonar_data, WINDOWS_A_WRECK, selectivity=0.5, rng=np.random.default_rng(0))
    wrecks = PairSet(windows, np.full(len(windows), NO_CLASS), [], pairs=np.zeros((0, 2), int), kinds=np.zeros(0, int))
    write_pairs(out, parts | {"train": PairSet.joined([parts["train"], wrecks])})
    return out


def build_matcher(sources: list[Path], runs: Path, teacher: str, steps: int) -> ModelFolder:
    """Train a model of the preset fast, and then refit it on the validation classes too."""
    config = {"network": {"teacher": teacher}}
    validated = fathomer.sonar.train(sources, runs / "validated", config=config, steps=steps, resume=True)
    print(validated.manifest.training)
    refit = {"start_from": validated.path, "refit": True, "steps": round(REFIT_SHARE * steps)}
    return fathomer.sonar.train(sources, runs / "refit", **refit, resume=True)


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


def build_places(training: PairSet, steps: int) -> Places:
    """Train place descriptors, on more patches a step than the matcher's training spares for them."""
    torch.manual_seed(0)
    tank, simulated = half_size(torch.from_numpy(training.patches)), half_size(torch.from_numpy(simulated_patches()))
    places = Places()

    def next_loss() -> torch.Tensor:
        patches = torch.cat([drawn_from(tank, PLACE_BATCH * 3 // 4), drawn_from(simulated, PLACE_BATCH // 4)])
        return place_loss(places, patches, seabed=drawn_from(tank, PLACE_BATCH))

    optimise(places, next_loss, steps, PLACE_LEARNING_RATE, warm_up=0.05)
    return places


def bundle(matcher: ModelFolder, places: Places) -> None:
    """Write a model into the package, with these place descriptors in place of its own."""
    network = load_network(matcher)
    network.places = places.eval()
    graph = GraphSpec(
        network.graph(PLACE_GRAPH),
        inputs={"images": torch.ones(2, PATCH, PATCH, dtype=torch.uint8)},
        outputs=("places",),
        free_axes={"images": {1: "height", 2: "width"}, "places": {2: "rows", 3: "columns"}},
    )
    files = {name: partial(shutil.copyfile, matcher.file(name)) for name in matcher.manifest.checksums}
    files |= {WEIGHTS: partial(write_weights, network), PLACE_GRAPH: graph.write}
    save_model(BUNDLED / "fast", matcher.manifest, files)


def main() -> None:
    """Build everything, or one of the two networks."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sonar_data", type=Path, help="the folder that holds watertank, turntable and gemini-wrecks")
    parser.add_argument("--steps", type=int, default=5000)
    parser.add_argument("--place-steps", type=int, default=4000)
    parser.add_argument("--only", choices=("matcher", "places"), help="keep the other network as it is")
    parser.add_argument("--teacher", default="microsoft/resnet-50", help="a ResNet's folder, or a hub name to download")
    parser.add_argument("--keep", type=Path, help="keep the matcher's two runs here, and go on from any that are there")
    options = parser.parse_args()

    with tempfile.TemporaryDirectory() as name:
        folder, sonar_data = Path(name), options.sonar_data
        pairs = folder / "d.h5"
        fathomer.sonar.make_pairs(sonar_data / "watertank", pairs, TEST_CLASSES, VALIDATION_CLASSES)
        matcher = ModelFolder.open(BUNDLED / "fast")
        places = load_network(matcher).places
        if options.only != "places":
            sources = [
                with_wrecks(pairs, sonar_data, folder / "with-wrecks.h5"),
                turntable_classes(sonar_data / "turntable", folder / "turntable"),
            ]
            matcher = build_matcher(sources, options.keep or folder, options.teacher, options.steps)
            calibrate_baselines(scoring_pairs(pairs, "validation", ArrayKeys()))
        if options.only != "matcher":
            places = build_places(scoring_pairs(pairs, "train", ArrayKeys()), options.place_steps)
        bundle(matcher, places)


if __name__ == "__main__":
    main()
