"""The least work that each command has to do, as a program of its own: `python floors.py NAME DATA MODEL OUT STEPS`.

A floor only imports what the work needs, decodes the input, runs the unavoidable network or matcher over it, and
writes as many bytes. Training's floor is its bare steps. Each imports inside its function, since start-up counts.
"""

import sys
from pathlib import Path


def frames(path, grey=False):
    from fathomer.io.sources import open_frames

    source = open_frames(path, grey)
    return source.read(range(len(source)))


def stereo_pairs(data):
    return zip(frames(data / "left"), frames(data / "right"), strict=True)


def draw_one_chart():
    from fathomer.reports.pictures import new_figure, rendered

    figure = new_figure(6, 4)
    figure.subplots().plot([0, 1])
    rendered(figure)


def depth_model_and_input(model):
    import numpy as np

    import fathomer

    loaded = fathomer.load_depth(model)
    width, height = loaded.details.input_size
    return loaded, np.zeros((1, height, width, 3), np.uint8)


def bundled_member():
    import fathomer

    return fathomer.load_matcher().members[0]


def two_eye_matcher():
    from functools import partial

    from fathomer.depth.two_eyes.matcher import match_eyes
    from fathomer.depth.two_eyes.settings import bundled_settings

    return partial(match_eyes, settings=bundled_settings())


def preset_network_settings(pipeline, preset):
    import lightning  # noqa: F401
    import onnx  # noqa: F401

    from fathomer.training.options import RecipeOptions

    draw_one_chart()
    return pipeline.configure(RecipeOptions(preset=preset)).network


def import_optuna():
    import optuna  # noqa: F401
    import sqlalchemy.orm  # noqa: F401


def info(**_):
    pass


def export(model, out, **_):
    import onnx  # noqa: F401
    import torch

    loaded, image = depth_model_and_input(model)
    torch.onnx.export(loaded.torch_module(), (torch.tensor(image),), out, dynamo=False)


def depth_calibrate(data, **_):
    import cv2

    for pair in stereo_pairs(data):
        for eye in pair:
            cv2.findChessboardCornersSB(eye, (7, 4), flags=cv2.CALIB_CB_ACCURACY)


def depth_check(data, **_):
    from itertools import islice

    from fathomer.depth.matching import find_features, match_features

    for left, right in islice(stereo_pairs(data), 10):
        match_features(find_features(left), find_features(right))


def depth_train(steps, **_):
    import torch

    from fathomer.depth.config import PIPELINE
    from fathomer.depth.networks.network import DepthNetwork

    network = DepthNetwork(preset_network_settings(PIPELINE, "fast")).to(memory_format=torch.channels_last)
    optimizer = torch.optim.AdamW(network.parameters(), fused=True)
    for _ in range(steps):
        with torch.autocast("cpu", torch.bfloat16):
            loss = network(torch.rand(4, 3, 256, 320))[0][0].mean()
        loss.backward()
        optimizer.step()


depth_prune = depth_train


def depth_tune(**arguments):
    import_optuna()
    depth_train(**arguments)


def write_depth_and_video(images, out):
    import numpy as np

    from fathomer.io.video import video_writer

    depth = np.ones((1024, 1280), np.float32)
    with video_writer(out.with_suffix(".mp4"), 25) as append:
        for number, image in enumerate(images):
            np.save(f"{out}{number}", depth)
            append(image)


def depth_predict(data, model, out, **_):
    loaded, network_input = depth_model_and_input(model)

    def predicted():
        for frame in frames(data):
            loaded.graph(network_input)
            yield frame

    write_depth_and_video(predicted(), out)


def depth_stereo(data, out, **_):
    import numpy as np

    match = two_eye_matcher()

    def matched():
        for frame in frames(data):
            left, right = (np.ascontiguousarray(eye) for eye in np.hsplit(frame, 2))
            match(left, right)
            yield left

    write_depth_and_video(matched(), out)


def depth_evaluate(data, model, **_):
    from fathomer.depth.evaluation.metrics import ssim_map
    from fathomer.depth.matching import sgbm

    loaded, network_input = depth_model_and_input(model)
    match = two_eye_matcher()
    for pair in stereo_pairs(data):
        loaded.graph(network_input)
        match(*pair)
        sgbm(*pair)
        for _ in ("model", "stereo", "constant", "sgbm"):
            ssim_map(*pair)


def sonar_pairs(data, out, **_):
    import h5py

    h5py.File(out, "w")["patches"] = [frame[:400, :400] for frame in frames(data, grey=True)]


def sonar_train(steps, **_):
    import sklearn.linear_model  # noqa: F401
    import torch

    from fathomer.sonar.config import PIPELINE
    from fathomer.sonar.networks.pair import PairNetwork

    settings = preset_network_settings(PIPELINE, "densenet-two-channel")
    network = PairNetwork(settings).to(memory_format=torch.channels_last)
    for _ in range(steps):
        with torch.autocast("cpu", torch.bfloat16):
            loss = network(*torch.rand(2, 128, 1, 96, 96)).mean()
        loss.backward()


def sonar_tune(**arguments):
    import_optuna()
    sonar_train(**arguments)


def sonar_evaluate(data, **_):
    import cv2
    import h5py

    draw_one_chart()
    patches = h5py.File(data)["test/patches"][()]
    bundled_member().describe(patches)
    for patch in patches:
        cv2.GaussianBlur(patch.astype("float32"), (0, 0), 12)


def sonar_match(data, **_):
    bundled_member().describe(next(frames(data, grey=True))[None])


def sonar_convert(data, out, **_):
    import cv2

    import fathomer

    for fan in fathomer.sonar.open_recording(data):
        cv2.imwrite(out.with_suffix(".png"), fan.image)


def followed_fans(data, **options):
    import fathomer

    odometry = fathomer.sonar.Odometry(**options)
    for fan in fathomer.sonar.open_recording(data):
        odometry.update(fan)
        yield fan.image


def sonar_find(data, **_):
    import numpy as np

    graph = bundled_member().graph("maps.onnx")
    for fan in followed_fans(data, quick=True):
        graph(np.pad(fan, [(0, -side % 8) for side in fan.shape])[None])


def sonar_register(data, **_):
    list(followed_fans(data))


def sonar_mosaic(data, **_):
    import cv2
    import numpy as np
    import scipy.sparse.linalg  # noqa: F401

    for fan in followed_fans(data):
        cv2.warpAffine(np.dstack([fan, fan]).astype("float32"), np.eye(2, 3), (800, 800))


if __name__ == "__main__":
    import numpy  # noqa: F401
    import pydantic
    import typer  # noqa: F401

    pydantic.create_model("Settings", value=(int, 0))
    name, data, model, out, steps = sys.argv[1:]
    globals()[name.replace(" ", "_")](data=Path(data), model=model, out=Path(out), steps=int(steps))
