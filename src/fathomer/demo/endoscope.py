"""The demo of depth: both eyes at once, and then one eye after a short training."""

from pathlib import Path

import numpy as np

from fathomer import depth
from fathomer.core.progress import log
from fathomer.demo.part import Part, panel
from fathomer.depth.inference.one_eye.model import load_depth
from fathomer.depth.inference.outputs.page import add_prediction
from fathomer.depth.inference.two_eyes.model import load_stereo
from fathomer.reports.colour_maps import colourise
from fathomer.reports.page import Report
from fathomer.reports.table import Table

_FRAME_SIZE = 320, 256
_SCENES_A_MINUTE, _FEWEST_SCENES = 80, 6
_UNSEEN_SCENES, _UNSEEN_SEED = 6, 7
_TRAINING_SHARE = 0.55  # of the demo's time
_METHODS = {
    "stereo": "Fathomer, from both eyes, with no training",
    "sgbm": "SGBM, from both eyes, where it has a value",
    "model": "Fathomer, from one eye, after a short training",
    "constant": "one constant disparity",
}


def demonstrate(out: Path, minutes: float, overwrite: bool) -> Part:
    """Simulate footage, learn one eye from it, and score both ways of seeing on other scenes."""
    log.info("Depth: simulating stereo endoscopy, matching both eyes, and teaching one eye without the truth.")
    scenes = max(_FEWEST_SCENES, round(_SCENES_A_MINUTE * minutes))
    # These two depend on the demo's length, so they take the place of an earlier demo's.
    footage = depth.simulate_stereo(out / "stereo", scenes, 1, _FRAME_SIZE, overwrite=True)
    trained = depth.train(footage, out / "depth-model", minutes=_TRAINING_SHARE * minutes, overwrite=True)
    model = load_depth(trained.path)

    unseen = out / "stereo-unseen"
    depth.simulate_stereo(unseen, _UNSEEN_SCENES, 1, _FRAME_SIZE, seed=_UNSEEN_SEED, overwrite=overwrite)
    scores = depth.evaluate(model, unseen).metrics["depth"]
    rows = [(name, scores[method]["mae_mm"]) for method, name in _METHODS.items()]
    table = Table("Depth on unseen simulated scenes", ["", "mean error, mm"], rows)

    two_eyes = next(load_stereo().stream(unseen, frames=":1"))
    one_eye = model.predict(two_eyes.image)
    truth = np.load(unseen / "depth" / f"{two_eyes.name}.npy")
    near, far = np.percentile(truth, [0.5, 99.5]) * (0.9, 1.1)
    maps = {"depth from both eyes": two_eyes.values, "depth from one eye": one_eye.values, "true depth": truth}
    pictures = {caption: colourise(values, near, far, "mm", near_is_low=True) for caption, values in maps.items()}
    panels = [panel(two_eyes.image, "one simulated endoscope frame")]
    panels += [panel(picture, caption) for caption, picture in pictures.items()]
    section = add_prediction(Report("Depth").tables(table), two_eyes, pictures["depth from both eyes"])
    return Part(table, panels, section)
