import json
from contextlib import suppress

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import ExifTags, Image

from fathomer import InputError
from fathomer.io.images import as_image, write_image
from fathomer.sonar.data.annotations import read_annotated

FRAME = np.random.default_rng(0).integers(1, 255, (100, 200), np.uint8)
COCO = {
    "images": [{"id": 7, "file_name": "x\\f.png"}],
    "categories": [{"id": 2, "name": "Tin can"}],
    "annotations": [{"image_id": 7, "category_id": 2, "bbox": [20, 10, 40, 30]}],
}
FORMATS = {
    "Boxes/f.xml": "<annotation><object><name>Tin_Can</name>"
    "<bndbox><x>20</x><y>10</y><w>40</w><h>30</h></bndbox></object>"
    "<object><name>Wall</name><bndbox><x>1</x><y>1</y><w>4</w><h>3</h></bndbox></object></annotation>",
    "Annotations/F.XML": "\ufeff<annotation><object><name> tin can </name>"
    "<bndbox><xmin>20</xmin><ymin>10</ymin><xmax>60</xmax><ymax>40</ymax></bndbox></object></annotation>",
    "coco.json": json.dumps(COCO),
    "annotations.json": json.dumps(
        {
            "f.png": {
                "bounding-boxes": [{"class": "tin-can", "top-left-x": 20, "top-left-y": 10, "width": 40, "height": 30}]
            }
        }
    ),
    "labels/f.txt": "\r\n1 0.2 0.25 0.2 0.3\r\n",
}


def annotated(folder, name, text):
    for file in (folder / "images" / "f.png", folder / "Masks" / "f.png", folder / name):
        file.parent.mkdir(exist_ok=True, parents=True)
        write_image(file, FRAME) if file.suffix == ".png" else file.write_text(text, newline="")
    (folder / "classes.txt").write_text("tyre\nTin can\n")
    return read_annotated(folder)


@pytest.mark.parametrize("name", FORMATS)
def test_every_box_format_gives_the_same_box(tmp_path, name):
    ((image, (box,)),) = annotated(tmp_path, name, FORMATS[name]).items()
    assert image == tmp_path / "images" / "f.png" and box.name == "tin-can"
    assert (box.x, box.y, box.width, box.height) == pytest.approx((20, 10, 40, 30))


@given(
    st.sampled_from(list(FORMATS)),
    st.integers(0, 400),
    st.integers(0, 12),
    st.sampled_from([*'<>/"{}[],:- \n', "nan", "null", "1e400", "<a>" * 5000]),
)
def test_a_mangled_annotation_is_read_or_refused_cleanly(tmp_path, name, start, length, inserted):
    text = FORMATS[name]
    with suppress(InputError):
        frames = annotated(
            tmp_path / str(list(FORMATS).index(name)),
            name,
            text[: start % len(text)] + inserted + text[start % len(text) + length :],
        )
        assert all(box.width > 0 and np.isfinite(box.x) for boxes in frames.values() for box in boxes)


def turned_photograph(folder, orientation):
    """An image with a bright object at 20, 10, 40, 30 of its stored pixels; and that object's box as it is shown."""
    stored = np.zeros((100, 200), np.uint8)
    stored[10:40, 20:60] = 255
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    Image.fromarray(stored).save(folder / "f.jpg", exif=exif, quality=100)
    shown = as_image(folder / "f.jpg", grey=True)
    return cv2.boundingRect((shown > 128).view(np.uint8)), shown.shape[::-1]


def voc(box, size):
    x, y, width, height = box
    corners = f"<xmin>{x}</xmin><ymin>{y}</ymin><xmax>{x + width}</xmax><ymax>{y + height}</ymax>"
    stated = "<size><width>{}</width><height>{}</height></size>".format(*size)
    return f"<annotation>{stated}<object><name>can</name><bndbox>{corners}</bndbox></object></annotation>"


def only_box(folder):
    ((box,),) = read_annotated(folder).values()
    return box.x, box.y, box.width, box.height


@pytest.mark.parametrize("orientation", [3, 6, 8])
def test_yolo_boxes_are_shares_of_the_image_as_it_is_shown(tmp_path, orientation):
    (x, y, width, height), (across, down) = turned_photograph(tmp_path, orientation)
    shares = (x + width / 2) / across, (y + height / 2) / down, width / across, height / down
    (tmp_path / "f.txt").write_text("0 {} {} {} {}".format(*shares))
    assert only_box(tmp_path) == pytest.approx((x, y, width, height))


@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
def test_the_stated_size_tells_whether_boxes_were_drawn_before_the_exif_turn(tmp_path, orientation):
    shown_box, shown_size = turned_photograph(tmp_path, orientation)
    for text in (voc(shown_box, shown_size), voc((20, 10, 40, 30), (200, 100))):
        (tmp_path / "f.xml").write_text(text)
        assert only_box(tmp_path) == shown_box


def test_boxes_for_an_image_of_another_size_are_refused(tmp_path):
    with pytest.raises(InputError, match="drawn on 400x200"):
        annotated(tmp_path, "f.xml", voc((20, 10, 40, 30), (400, 200)))
