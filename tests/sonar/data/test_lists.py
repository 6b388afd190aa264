import numpy as np
import pytest

from fathomer import InputError
from fathomer.io.images import write_image
from fathomer.sonar.data.options import ArrayKeys
from fathomer.sonar.data.pairs import BACKGROUND, MATCH
from fathomer.sonar.data.sources import scoring_pairs

FRAME = np.random.default_rng(0).integers(1, 255, (100, 200), np.uint8)


def test_a_pair_list_cuts_windows_that_are_zero_beyond_the_frame(tmp_path):
    (tmp_path / "Images").mkdir()
    write_image(tmp_path / "Images" / "f.png", FRAME)
    (tmp_path / "p.csv").write_text(
        "Frame A;x_a;y_a;Frame B;x_b;y_b;Label;kind\n"
        "f.png;100;50;f.png;10;50;TRUE;\nf.png;100;50;f.png;150,0;50;0;Background\n"
    )
    pairs = scoring_pairs(tmp_path / "p.csv", "test", ArrayKeys())
    assert pairs.pairs.tolist() == [[0, 1], [0, 2]] and pairs.kinds.tolist() == [MATCH, BACKGROUND]
    assert np.array_equal(pairs.patches[0], FRAME[2:98, 52:148]) and not pairs.patches[1][:, :38].any()


def listed(folder, header, *rows):
    write_image(folder / "f.png", FRAME)
    (folder / "p.csv").write_text("\n".join([header, *rows]))
    return scoring_pairs(folder / "p.csv", "test", ArrayKeys())


ROWS = "f.png,100,50,f.png,60,48,1", "f.png,100,50,f.png,150,50,0"


@pytest.mark.parametrize(
    "header",
    [
        "image1,x1,y1,image2,x2,y2,label",
        "img_1,cx_1,cy_1,img_2,cx_2,cy_2,match",
        "a,a_x,a_y,b,b_x,b_y,label",
        "Frame A,X A (px),Y A (px),Frame B,X B (px),Y B (px),Label",
    ],
)
def test_centres_are_read_under_their_usual_names(tmp_path, header):
    pairs = listed(tmp_path, header, *ROWS)
    assert np.array_equal(pairs.patches[1], FRAME[0:96, 12:108])


@pytest.mark.parametrize(
    "places",
    ["left1,top1,left2,top2", "u1,v1,u2,v2", "i_a,j_a,i_b,j_b", "col_a,row_a,col_b,row_b", "xminA,yminA,xminB,yminB"],
)
def test_other_coordinate_columns_are_refused_and_never_ignored(tmp_path, places):
    with pytest.raises(InputError, match="place or size"):
        listed(tmp_path, "image1,{},{},image2,{},{},label".format(*places.split(",")), *ROWS)


def test_columns_of_notes_are_passed_over(tmp_path):
    pairs = listed(
        tmp_path, "row,image1,image2,label,why,class_a", "1,f.png,f.png,1,same,can", "2,f.png,f.png,0,no,can"
    )
    assert pairs.labels.tolist() == [True, False]


def test_a_dark_image_is_not_stretched_by_itself(tmp_path):
    for name, level in (("dark", 200), ("bright", 4000)):
        write_image(tmp_path / f"{name}.png", np.full((96, 96), level, np.uint16))
    pairs = listed(tmp_path, "a,b,label", "dark.png,dark.png,1", "dark.png,bright.png,0")
    assert pairs.patches[:, 0, 0].tolist() == [12, 249]
