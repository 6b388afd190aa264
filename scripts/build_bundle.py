"""Rebuild the files in src/fathomer/sonar/bundled from the Marine Debris watertank and turntable data."""

import argparse
import shutil
import tempfile
from pathlib import Path

import fathomer
from fathomer.io.files import write_json
from fathomer.runtime.model_folder import MANIFEST
from fathomer.sonar.bundle import BUNDLED
from fathomer.sonar.data.sources import scoring_pairs
from fathomer.sonar.details import Logistic
from fathomer.sonar.matching.baselines import BASELINES

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("sonar_data", type=Path, help="the folder that holds watertank and turntable")
parser.add_argument("--steps", type=int, default=5000)
parser.add_argument("--teacher", default="microsoft/resnet-50", help="a ResNet's folder, or a hub name to download")
options = parser.parse_args()

with tempfile.TemporaryDirectory() as folder:
    pairs = Path(folder, "d.h5")
    fathomer.sonar.make_pairs(
        options.sonar_data / "watertank", pairs, ["valve", "shampoo-bottle", "standing-bottle"], ["can", "hook"]
    )
    # An object lying and standing looks like two things. The can stays out, since Can is a validation class.
    for crop in options.sonar_data.glob("turntable/*/*.png"):
        if crop.parent.name != "can":
            pose = Path(folder, "turntable", f"{crop.parent.name}-{crop.name.split('-')[1]}")
            pose.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(crop, pose / crop.name)
    sources, config = [pairs, Path(folder, "turntable")], {"network": {"teacher": options.teacher}}
    model = fathomer.sonar.train(sources, Path(folder, "model"), config=config, steps=options.steps)
    (BUNDLED / "fast").mkdir(exist_ok=True)
    for name in (MANIFEST, *model.manifest.checksums):
        shutil.copyfile(model.path / name, BUNDLED / "fast" / name)
    part = scoring_pairs(pairs, "validation", {})
    fits = {
        name: Logistic.fit(method(name).score(part.patches, part.pairs).raw, part.labels).model_dump()
        for name, method in BASELINES.items()
    }
    write_json(BUNDLED / "baselines.json", fits)
    print(model.manifest.training)
