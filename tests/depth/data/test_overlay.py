import cv2
import numpy as np
import pytest

import fathomer
from fathomer.depth.data.overlay import Overlay, find_overlay
from fathomer.depth.masks import under_overlay
from fathomer.io.images import as_image, resize
from fathomer.runtime.engine import onnxruntime_graph
from tests.support import TINY_DEPTH, eyes_of, write_eyes


def labelled(image, text):
    return cv2.putText(image.copy(), text, (20, 30), cv2.FONT_HERSHEY_SIMPLEX, 0.6, (255, 255, 255), 2)


def marks_in(picture, overlay):
    return under_overlay(picture, overlay.place, overlay.sharp_share).astype(np.uint8)


@pytest.mark.slow
def test_a_model_keeps_a_box_where_a_name_was_and_gives_no_depth_under_another(footage, tmp_path):
    pairs = eyes_of(footage)
    folder = write_eyes(tmp_path / "footage", [[labelled(eye, "DOE, Jane") for eye in pair] for pair in pairs])
    fathomer.depth.train(
        folder, tmp_path / "model", calibration=footage / "calibration.json", config=TINY_DEPTH, steps=2
    )
    model, clean = fathomer.load_depth(tmp_path / "model"), pairs[3][0]
    overlay = model.details.rigs[0].overlay
    mask = marks_in(labelled(clean, "DOE, Jane"), overlay)
    assert set(overlay.model_dump()) == {"mask", "sharp_share"}
    assert (
        mask.sum() == np.prod(cv2.boundingRect(mask)[2:]) and mask[labelled(clean * 0, "DOE, Jane")[..., 0] > 0].all()
    )
    assert np.isnan(model.predict(labelled(clean, "ROE, Rick")).depth[20:30, 25:100]).all()
    assert np.isfinite(model.predict(clean).depth[20:30, 25:100]).all()
    fathomer.export(tmp_path / "model", tmp_path / "model.onnx")
    exported = onnxruntime_graph(tmp_path / "model.onnx")(labelled(clean, "ROE, Rick")[None])[0][0]
    np.testing.assert_array_equal(np.isnan(exported), np.isnan(model.predict(labelled(clean, "ROE, Rick")).depth))


@pytest.mark.parametrize("scale", [0.5, 1, 2])
def test_real_tissue_is_not_taken_for_the_overlay(real, scale):
    frames = [as_image(file) for file in sorted((real / "stereo/hamlyn-6/left").iterdir())]
    marked = [labelled(frame, "DOE, Jane 1970-01-01") for frame in frames]
    overlay = Overlay.of(find_overlay(marked[::3]), marked[0])
    size = round(scale * frames[0].shape[1]), round(scale * frames[0].shape[0])
    assert all(marks_in(resize(frame, size), overlay).any() for frame in marked)
    assert not any(marks_in(resize(frame, size), overlay).any() for frame in frames)
