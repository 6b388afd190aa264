"""Positions on Earth, and the projected grid on which a mosaic is drawn."""

from typing import Self

import numpy as np

from fathomer.core.arrays import Array
from fathomer.core.errors import InputError

_WGS84 = "EPSG:4326"
_UTM_LATITUDES_DEG = (-80, 84)  # nearer the poles, the polar stereographic grids take over
_MOST_SCALE_ERROR = 0.01  # frames are drawn at their true size, so the grid's metres must be real ones


class Projection:
    """A map projection in metres. Points on it are the complex numbers east + i north."""

    def __init__(self, crs: str) -> None:
        import pyproj  # slow to import, and most mosaics have no place on Earth

        try:
            self.crs = pyproj.CRS.from_user_input(crs)
        except pyproj.exceptions.CRSError:
            raise InputError(f"--crs {crs}", "no projection has this name", "Give a code such as EPSG:32633") from None
        if not self.crs.is_projected or self.crs.axis_info[0].unit_name != "metre":
            raise InputError(f"--crs {crs}", "it is not a projection in metres", "Give one that is, such as a UTM zone")
        self.name, self.wkt = self.crs.to_string(), self.crs.to_wkt("WKT1_GDAL") or self.crs.to_wkt()
        self._from_degrees = pyproj.Transformer.from_crs(_WGS84, self.crs, always_xy=True)
        self._ellipsoid = pyproj.Geod(ellps="WGS84")

    @classmethod
    def at(cls, latitude_deg: float, longitude_deg: float) -> Self:
        """The UTM zone of a place.

        >>> Projection.at(-32.03, -52.11).name
        'EPSG:32722'
        """
        hemisphere = 32600 if latitude_deg >= 0 else 32700
        if _UTM_LATITUDES_DEG[0] <= latitude_deg <= _UTM_LATITUDES_DEG[1]:
            zone = int((longitude_deg + 180) // 6) % 60 + 1
        else:
            zone = 61  # EPSG numbers the polar grids after the 60 zones
        return cls(f"EPSG:{hemisphere + zone}")

    def from_degrees(self, latitudes_deg: Array, longitudes_deg: Array) -> Array:
        """The points at these latitudes and longitudes on WGS 84."""
        east, north = self._from_degrees.transform(longitudes_deg.tolist(), latitudes_deg.tolist())
        return np.array(east) + 1j * np.array(north)

    def to_degrees(self, points: Array) -> tuple[Array, Array]:
        """The latitudes and longitudes of points."""
        longitudes, latitudes = self._from_degrees.transform(
            points.real.tolist(), points.imag.tolist(), direction="INVERSE"
        )
        return np.array(latitudes), np.array(longitudes)

    def convergence_rad(self, points: Array) -> Array:
        """The true bearing of the grid's north. Take it from a compass heading to get a heading on the grid."""
        return np.radians(self._step(points, 1j)[0])

    def require_true_to_scale(self, points: Array) -> None:
        """Refuse a grid that is stretched or mirrored at these points, as Web Mercator is stretched."""
        (north_deg, north_m), (east_deg, east_m) = self._step(points, 1j), self._step(points, 1)
        errors = np.abs(np.r_[north_m, east_m, np.sin(np.radians(east_deg - north_deg))] - 1)
        if not (errors <= _MOST_SCALE_ERROR).all():
            cause = "its metres are not true metres at the navigation's positions"
            raise InputError(self.name, cause, "Check the positions, or give the site's own projection with --crs")

    def _step(self, points: Array, step: complex) -> tuple[Array, Array]:
        """The true bearing in degrees and the true length of a step on the grid."""
        latitudes, longitudes = self.to_degrees(points)
        next_latitudes, next_longitudes = self.to_degrees(points + step)
        ends = longitudes, latitudes, next_longitudes, next_latitudes
        bearings, _, lengths = self._ellipsoid.inv(*(values.tolist() for values in ends))
        return np.array(bearings), np.array(lengths)
