"""A mosaic's files, read back as a GIS and a SLAM tool read them."""

import sys

import cv2
import numpy as np
import pyproj
import pytest
from scipy.spatial.transform import Rotation

from fathomer.sonar import mosaic
from fathomer.sonar.recordings.fan import Fan

LATITUDE, LONGITUDE, HEADING_DEG = 60.0, 11.9, 70.0


@pytest.fixture
def mapped(tmp_path):
    """Makes a map of one frame, which shows a bright spot 3 m to starboard and 8 m ahead."""
    image = cv2.circle(np.full((121, 161), 20, np.uint8), (110, 40), 3, 250, -1)
    fan = Fan(image, (80, 120), 0.1, "m", time_s=12.5, scale_known=True)

    def make(header="lat,lon", place=f"{LATITUDE},{LONGITUDE}"):
        (tmp_path / "track.csv").write_text(f"{header},heading_deg\n{place},{HEADING_DEG}\n")
        return mosaic([fan], tmp_path / "out", navigation=tmp_path / "track.csv"), tmp_path / "out"

    return make


def spot_px(image):
    rows, columns = np.nonzero(image > 200)
    return columns.mean(), rows.mean()


@pytest.mark.parametrize("name", ["mosaic.tif", "mosaic.png"])
def test_a_gis_finds_a_spot_where_it_is_on_earth(mapped, name):
    rasterio = pytest.importorskip("rasterio")
    result, out = mapped()
    bearing_deg = HEADING_DEG + np.degrees(np.arctan2(3, 8))
    longitude, latitude, _ = pyproj.Geod(ellps="WGS84").fwd(LONGITUDE, LATITUDE, bearing_deg, np.hypot(3, 8))
    with rasterio.open(out / name) as raster:
        column, row = spot_px(raster.read(1))
        assert raster.crs.to_epsg() == 32632
        found = np.reshape(raster.transform, (3, 3))[:2] @ (column + 0.5, row + 0.5, 1)
    assert found == pytest.approx(pyproj.Proj("EPSG:32632")(longitude, latitude), abs=0.03)
    pose = result.trajectory[0]
    assert (pose.latitude_deg, pose.longitude_deg) == pytest.approx((LATITUDE, LONGITUDE), abs=1e-8)
    assert pose.heading_deg == pytest.approx(HEADING_DEG, abs=1e-3)


def test_without_rasterio_only_the_geotiff_is_missing(mapped, monkeypatch):
    monkeypatch.setitem(sys.modules, "rasterio", None)
    _, out = mapped()
    assert (out / "mosaic.pgw").exists() and "UTM zone 32N" in (out / "mosaic.png.aux.xml").read_text()
    assert not (out / "mosaic.tif").exists() and (out / "report.html").exists()


def test_a_local_map_has_a_world_file_a_bare_picture_and_a_tum_track(mapped):
    result, out = mapped("east_m,north_m", "100,200")
    picture = cv2.imread(out / "mosaic.png", cv2.IMREAD_UNCHANGED)
    assert np.array_equal(picture > 0, result.segments[0].image > 0) and not (out / "mosaic.tif").exists()

    stamp, *position, qx, qy, qz, qw = np.loadtxt(out / "trajectory.tum")
    assert (stamp, position) == (12.5, [100, 200, 0])
    spot = position + Rotation.from_quat([qx, qy, qz, qw]).apply([8, -3, 0])
    assert np.degrees(np.arctan2(*(spot - position)[:2])) == pytest.approx(HEADING_DEG + np.degrees(np.arctan2(3, 8)))
    assert (*spot_px(picture), 1) @ np.loadtxt(out / "mosaic.pgw").reshape(3, 2) == pytest.approx(spot[:2], abs=0.03)
