"""Every command and its Python call, on a small input and one ten times as large, beside the floor for that work.

A floor is a separate process that only imports what the work needs, decodes the input, runs the
unavoidable network or matcher over it, and writes as many bytes. Training's floor is its bare steps.
"""

import argparse
import shutil

import cv2
import numpy as np
from common import command, header, row, run_python, scratch

import fathomer
from fathomer.io.images import as_image, write_image
from fathomer.io.video import video_writer

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--only", nargs="*", help="commands to time, such as 'depth predict'")
parser.add_argument("--rounds", type=int, default=3, help="each figure is the median of this many, taken in turns")
options = parser.parse_args()

QUICK_EXIT = "import atexit, gc; atexit.register(gc.freeze)\n"  # as the command does
LIGHT = "import numpy as np, cv2, typer, pydantic, fathomer, pathlib\nfrom fathomer.io.frames import open_frames\n"
HEAVY = LIGHT + "import torch, onnx\n"
PLOT = "from fathomer.reports.pictures import *; f = new_figure(6, 4); f.subplots().plot([0, 1]); rendered(f)\n"
DECODE = "def frames(path, grey=False):\n  f = open_frames(path, grey); return f.read(range(len(f)))\n"
PAIRS = "pairs = zip(frames(D + '/left'), frames(D + '/right'))\n"
DEPTH = "m = fathomer.load_depth(M); x = np.zeros((1, *m.details.input_size[::-1], 3), 'u1')\n"
FANS = "g = fathomer.load_matcher().members[0].graph\nfans = (np.pad(f.image, [(0, -n % 8) for n in f.image.shape]) for f in fathomer.sonar.open_recording(D))\n"
STEPS = """import lightning
from fathomer.depth.networks.network import *; from fathomer.depth.config import PIPELINE
n = DepthNetwork(PIPELINE.configure(RecipeOptions()).network).to(memory_format=torch.channels_last); o = torch.optim.AdamW(n.parameters(), fused=True)
for _ in range(STEPS):
  with torch.autocast('cpu', torch.bfloat16): y = n(torch.rand(4, 3, 256, 320))[0][0].mean()
  y.backward(); o.step()
"""
SONAR_STEPS = """import lightning, sklearn.linear_model
from fathomer.sonar.networks.pair import *; from fathomer.sonar.config import PIPELINE
n = PairNetwork(PIPELINE.configure(RecipeOptions(preset='densenet-two-channel')).network).to(memory_format=torch.channels_last)
for _ in range(STEPS):
  with torch.autocast('cpu', torch.bfloat16): y = n(*torch.rand(2, 128, 1, 96, 96)).mean()
  y.backward()
"""
TRAIN, DTC = HEAVY + PLOT + "STEPS = 4 * N\n", "densenet-two-channel"
# Command, its Python call, its input and its floor. D is the input, M a depth model, O the output and N 1 or 10.
CASES = [
    ("info M", "fathomer.info(M)", None, "import typer, numpy, pydantic; pydantic.create_model('A', a=(int, 0))"),
    (
        "export M --out O.onnx",
        "fathomer.export(M, O + '.onnx')",
        None,
        HEAVY + DEPTH + "torch.onnx.export(m.torch_module(), (torch.tensor(x),), O, dynamo=False)",
    ),
    (
        "depth calibrate D --board 7x4:5 --out O.yaml",
        "fathomer.depth.calibrate(D, '7x4:5', O + '.yaml')",
        "board",
        LIGHT
        + DECODE
        + PAIRS
        + "[cv2.findChessboardCornersSB(e, (7, 4), flags=cv2.CALIB_CB_ACCURACY) for p in pairs for e in p]",
    ),
    (
        "depth check D --out O",
        "fathomer.depth.check(D, O)",
        "stereo",
        LIGHT
        + DECODE
        + PAIRS
        + "from fathomer.depth.matching import *\n[match_features(*map(find_features, p)) for _, p in zip(range(10), pairs)]",
    ),
    ("depth train D --out O --steps 4N", "fathomer.depth.train(D, O, steps=4 * N)", "stereo", TRAIN + STEPS),
    ("depth prune M D --out O --steps 4N", "fathomer.depth.prune(M, D, O, steps=4 * N)", "stereo", TRAIN + STEPS),
    (
        "depth tune D --out O --trials 1 --steps 4N",
        "fathomer.depth.tune(D, O, trials=1, steps=4 * N)",
        "stereo",
        TRAIN + STEPS + "import optuna, sqlalchemy.orm",
    ),
    (
        "depth predict M D --out O",
        "fathomer.depth.predict(M, D, O)",
        "video.mp4",
        LIGHT
        + DECODE
        + DEPTH
        + "from fathomer.io.video import video_writer\nwith video_writer(pathlib.Path(O + '.mp4'), 25) as w:\n"
        "  d = np.ones((1024, 1280), 'f4')\n  for n, f in enumerate(frames(D)): m.graph(x); np.save(f'{O}{n}', d); w(f)",
    ),
    (
        "depth evaluate M D --out O",
        "fathomer.depth.evaluate(M, D, O)",
        "stereo",
        LIGHT
        + DECODE
        + DEPTH
        + PAIRS
        + "from fathomer.depth.matching import sgbm; from fathomer.depth.evaluation.metrics import ssim_map\n"
        "for p in pairs: m.graph(x); sgbm(*p); [ssim_map(*p) for _ in range(3)]",
    ),
    (
        "sonar pairs D --out O.h5",
        "fathomer.sonar.make_pairs(D, O + '.h5')",
        "labelled",
        LIGHT + DECODE + "import h5py; h5py.File(O, 'w')['x'] = [f[:400, :400] for f in frames(D, True)]",
    ),
    (
        f"sonar train D --out O --preset {DTC} --steps 4N",
        f"fathomer.sonar.train(D, O, preset='{DTC}', steps=4 * N)",
        "pairs.h5",
        TRAIN + SONAR_STEPS,
    ),
    (
        f"sonar tune D --out O --preset {DTC} --trials 1 --steps 4N",
        f"fathomer.sonar.tune(D, O, preset='{DTC}', trials=1, steps=4 * N)",
        "pairs.h5",
        TRAIN + SONAR_STEPS + "import optuna, sqlalchemy.orm",
    ),
    (
        "sonar evaluate D --out O",
        "fathomer.sonar.evaluate(D, out=O)",
        "pairs.h5",
        LIGHT
        + PLOT
        + "import h5py; p = h5py.File(D)['test/patches'][()]; fathomer.load_matcher().members[0].describe(p); [cv2.GaussianBlur(q.astype('f4'), (0, 0), 12) for q in p]",
    ),
    (
        "sonar match P P",
        "fathomer.load_matcher().score([P], [P])",
        None,
        LIGHT + "fathomer.load_matcher().members[0].describe(cv2.imread(P, 0)[None])",
    ),
    (
        "sonar convert D --out O",
        "fathomer.sonar.convert(D, O)",
        "survey",
        LIGHT + "[cv2.imwrite(O + '.png', f.image) for f in fathomer.sonar.open_recording(D)]",
    ),
    (
        "sonar find P D --out O",
        "fathomer.sonar.find(P, D, O)",
        "survey",
        LIGHT + FANS + "for f in fans: g('maps.onnx')(f[None])",
    ),
    (
        "sonar register D/00000.png D/00001.png --out O",
        "fathomer.sonar.register(D + '/00000.png', D + '/00001.png', O)",
        "two",
        LIGHT + FANS + "[g('places.onnx')(f[None]) for f in fans]",
    ),
    (
        "sonar mosaic D --out O",
        "fathomer.sonar.mosaic(D, O)",
        "survey",
        LIGHT
        + FANS
        + "import scipy.optimize\nfor f in fans:\n  p = g('places.onnx')(f[None])[0][0].reshape(32, -1)[:, ::2]\n"
        "  (p[:, ::9].T @ p).argmax(1); cv2.warpAffine(np.dstack([f, f]).astype('f4'), np.eye(2, 3), (800, 800))",
    ),
]


def make_inputs(folder, scale):
    stereo = fathomer.depth.simulate_stereo(folder / "stereo", scale, 8)
    frames = [cv2.resize(as_image(file), (1280, 1024)) for file in sorted(stereo.glob("left/*"))[:8]]
    with video_writer(folder / "video.mp4", 25) as append:
        for number in range(30 * scale):
            append(frames[number % 8])
    fathomer.sonar.make_pairs(fathomer.sonar.simulate_labelled(folder / "labelled", 20 * scale), folder / "pairs.h5")
    fathomer.sonar.simulate_survey(folder / "survey", 12 * scale, share_of_loop=0.1 * scale)
    fathomer.sonar.simulate_survey(folder / "two", 2, share_of_loop=0.02)
    sheet, rng = (
        np.pad(
            np.kron(np.indices((5, 8)).sum(0) % 2, np.full((60, 60), 255)).astype(np.uint8), 30, constant_values=255
        ),
        np.random.default_rng(0),
    )
    for number in range(8 * scale):
        turn = cv2.Rodrigues(rng.uniform(-0.4, 0.4, 3))[0][:, :2] / 12
        for side, x in (("left", 0), ("right", 4)):
            (folder / "board" / side).mkdir(parents=True, exist_ok=True)
            view = np.array([[500, 0, 240], [0, 500, 180], [0, 0, 1]]) @ np.c_[turn, (2 - x, 0, 65) - turn @ (270, 180)]
            write_image(
                folder / "board" / side / f"{number}.png", cv2.warpPerspective(sheet, view, (480, 360), borderValue=128)
            )


with scratch() as root:
    for scale in (1, 10):
        make_inputs(root / str(scale), scale)
    model = fathomer.depth.train(root / "1" / "stereo", root / "model", steps=40).path
    write_image(
        root / "patch.png", fathomer.sonar.open_recording(root / "1" / "two").frame(0).image[150:246, 240:336].copy()
    )
    header("command", "input", "command, s", "Python, s", "floor, s", "command over floor", "peak, MB")
    for words, call, source, floor in CASES:
        name = " ".join(word for word in words.split()[:2] if word.islower())
        for scale in (1, 10) if source not in (None, "two") else (1,):
            if options.only and name not in options.only:
                continue
            names = {
                "D": str(root / str(scale) / str(source)),
                "M": str(model),
                "O": str(root / "out" / "o"),
                "P": str(root / "patch.png"),
                "N": scale,
            }
            arguments = [
                4 * scale if word == "4N" else names[word[0]] + word[1:] if word[0] in names else word
                for word in words.split()
            ]
            prefix = "import fathomer\n" + "".join(f"{key} = {value!r}\n" for key, value in names.items())
            results = []
            for run, given in options.rounds * (
                (command, arguments),
                (run_python, ("-c", prefix + call)),
                (run_python, ("-c", prefix + QUICK_EXIT + floor)),
            ):
                shutil.rmtree(root / "out", ignore_errors=True)
                (root / "out").mkdir()
                results.append(run(*given)[:2])
            results = np.median(np.reshape(results, (options.rounds, 3, 2)), axis=0)
            row(
                name,
                f"x{scale}",
                *(round(result[0], 2) for result in results),
                round(results[0][0] / results[2][0], 2),
                round(results[0][1]),
            )
