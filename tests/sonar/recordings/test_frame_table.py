import pytest

from fathomer import InputError
from fathomer.io.images import write_image
from fathomer.sonar import open_recording
from tests.sonar.recordings.samples import brightest, drawn_fan, echo
from tests.support import write_video


@pytest.fixture
def dive(tmp_path):
    """Two polar frames, with an echo at 60.5% of the range."""
    for name in ("00500", "01500"):
        write_image(tmp_path / f"{name}.png", echo(60, 30))
    return tmp_path


def echo_ranges(path, **options):
    return [brightest(fan)[0] for fan in open_recording(path, fov_deg=60, **options)]


@pytest.mark.parametrize(
    "table",
    [
        "name,far_m\n01500,20\n00500,10\n09999,30",
        "frame,far_m\n00500.png,10\n01500.png,20",
        "frame,far_m\n00007.png,5\n00500.png,10\n01500.png,20",
        "frame,far_m\n500,10\n1500,20",
        "frame,far_m\n1,20\n0,10",
        "far_m\n10\n20",
        "Dive 4\nFile;Range (cm);Note\n\nimages/00500.PNG;1000,0;start\nimages/01500.PNG;2000,0;",
    ],
)
def test_each_frame_has_its_own_far_range(dive, table):
    (dive / "Frames.csv").write_text(table)
    assert echo_ranges(dive) == pytest.approx([6.05, 12.1], rel=0.005)
    assert echo_ranges(dive / "01500.png") == echo_ranges(dive, frames="1:") == pytest.approx([12.1], rel=0.005)
    assert all(fan.scale_known for fan in open_recording(dive, fov_deg=60))


def test_a_named_table_gives_the_ranges_of_a_video_and_of_fans(tmp_path):
    (tmp_path / "ranges.csv").write_text("frame,far_m,time (ms)\n0,15,500\n1,30,750")
    video = write_video(tmp_path / "a.mp4", [drawn_fan()] * 2)
    fans = list(open_recording(video, geometry=tmp_path / "ranges.csv"))
    assert [brightest(fan)[0] for fan in fans] == pytest.approx([10, 20], rel=0.02)
    assert [fan.time_s for fan in fans] == [0.5, 0.75]


@pytest.mark.parametrize(
    ("table", "options", "cause"),
    [
        ("name,far_m\n500,10", {}, "no row for the frame 01500"),
        ("name,far_m\n500,10\n500,20\n1500,20", {}, "listed twice"),
        ("name,far_m\n500,10\n1500,", {}, "line 3"),
        ("name,far_m\n500,10\n1500,-2", {}, "line 3"),
        ("frame,far_m\n1,10\n2,20", {}, "Count frames from 0"),
        ("far_m\n10\n20\n30", {}, "3 rows for 2 frames"),
        ("name,far_m\n500,10\n1500,20", {"far_m": 10}, "--far"),
    ],
)
def test_a_table_that_does_not_fit_is_refused(dive, table, options, cause):
    (dive / "frames.csv").write_text(table)
    with pytest.raises(InputError, match=cause):
        echo_ranges(dive, **options)


def test_a_table_of_something_else_is_passed_over_unless_it_is_named(dive):
    (dive / "frames.csv").write_text("name,note\n500,fish")
    assert echo_ranges(dive) == pytest.approx([60.5, 60.5], rel=0.005)
    with pytest.raises(InputError, match="no line names"):
        echo_ranges(dive, geometry=dive / "frames.csv")


def test_a_log_with_gaps_does_not_keep_the_frames_beside_it_from_opening(dive, caplog):
    (dive / "frames.csv").write_text("frame,time_s,east_m,north_m\n00500.png,1,3,4")
    assert [fan.fix for fan in open_recording(dive, fov_deg=60)] == [None, None] and "01500" in caplog.text


def test_a_table_without_times_or_a_scale_known_column_opens(tmp_path):
    write_image(tmp_path / "000007.png", drawn_fan())
    (tmp_path / "frames.csv").write_text(
        "frame,name,unit_per_px,unit,plane,apex_x_px,apex_y_px\n7,000007,0.1,m,ground,170,160"
    )
    (fan,) = open_recording(tmp_path)
    assert (fan.scale_known, fan.plane) == (True, "ground") and brightest(fan) == pytest.approx((10, 30), rel=0.005)


@pytest.mark.parametrize(
    ("table", "heading_deg"),
    [
        ("name,east_m,north_m,heading_deg\n500,3,4,1.5\n1500,3,5,1.6", 1.5),
        ("name,Easting (cm),Northing (cm),heading_rad\n500,300,400,1.5\n1500,300,500,1.6", 85.944),
        ("name,east,north,Heading\n500,3,4,86\n1500,3,5,2", 86),
        ("name,east,north,Heading\n500,3,4,1.5\n1500,3,5,1.6", None),
    ],
)
def test_navigation_alone_makes_a_table_and_only_clear_headings_are_read(dive, caplog, table, heading_deg):
    (dive / "frames.csv").write_text(table)
    fix = open_recording(dive, fov_deg=60).frame(0).fix
    assert (fix.east_m, fix.north_m, fix.heading_deg) == pytest.approx((3, 4, heading_deg), abs=0.001)
    assert ("degrees or radians" in caplog.text) == (heading_deg is None)
