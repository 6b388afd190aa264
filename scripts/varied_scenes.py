"""Simulated single views, as varied as they can be made, from which a network learns to read shape from shading.

The library's simulator films one kind of anatomy in stereo, and stays fixed so that it can test. These scenes are
composed directly in the picture, which is faster, and each has its own tissue, light, lens and sensor.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from fathomer.core.arrays import Array, Size
from fathomer.depth.data.simulation.scene import Instrument, dot, unit

_TYPICAL_MM = 62.0
_TEXELS = 256  # along each side of a made-up texture
_TISSUE_COLOURS = np.array(  # as the camera shows them: bowel, liver, muscle, fat, fascia, spleen
    [
        (0.80, 0.42, 0.42),
        (0.42, 0.20, 0.20),
        (0.70, 0.26, 0.24),
        (0.90, 0.66, 0.36),
        (0.80, 0.66, 0.70),
        (0.4, 0.25, 0.32),
    ],
    np.float32,
)
_BLOOD_ABSORPTION = np.array((0.4, 1.0, 0.9), np.float32)
_DISPLAY_GAMMA = 2.0


def _log_uniform(rng: np.random.Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def _noise(rng: np.random.Generator, size: Size, feature_px: float) -> Array:
    """A smooth random map with a standard deviation near one."""
    cells = [max(2, round(side / feature_px)) + 1 for side in reversed(size)]
    return cv2.resize(rng.standard_normal(cells, np.float32), size, interpolation=cv2.INTER_CUBIC)


def made_up_texture(rng: np.random.Generator) -> Array:
    """The logarithm of an albedo about its mean: mottle, vessels, patches of fat and scars."""
    size = _TEXELS, _TEXELS
    mottle = sum(_log_uniform(rng, 0.01, 0.14) * _noise(rng, size, feature) for feature in (2.5, 6, 16, 50))
    blood = np.asarray(mottle)
    for spacing in (60, 22):
        if rng.random() < 0.6:  # vessels run where a noise crosses zero
            course = _noise(rng, size, spacing) + 0.25 * _noise(rng, size, spacing / 4)
            fading = np.clip(_noise(rng, size, 50) + rng.uniform(-0.3, 1), 0, 1)
            blood = blood + rng.uniform(0.2, 1.2) * fading * np.exp(-((course / rng.uniform(0.04, 0.12)) ** 2))
    texture = -blood[..., None] * _BLOOD_ABSORPTION
    if rng.random() < 0.4:
        patches = _noise(rng, size, rng.uniform(30, 90)) + 0.25 * _noise(rng, size, 7)
        tint = rng.uniform(-1.2, 0.8) * np.array([rng.uniform(0.4, 1), 1, rng.uniform(0.3, 1)], np.float32)
        texture += np.clip(rng.uniform(1, 6) * (patches - rng.uniform(0.5, 1.6)), 0, 1)[..., None] * tint
    return texture.astype(np.float32)


def real_texture(picture: Array) -> Array:
    """The same from a piece of a real frame, less its shading and its highlights."""
    log_picture = _DISPLAY_GAMMA * np.log(picture.astype(np.float32) + 8)
    return np.minimum(log_picture - cv2.GaussianBlur(log_picture, (0, 0), sigmaX=14), 0.35)


@dataclass
class _View:
    """What each pixel shows. Nearer things are drawn over it."""

    rays: Array  # H x W x 3, with Z = 1
    depth_mm: Array
    normals: Array
    albedo: Array
    gloss: Array

    def draw(self, depth_mm: Array, albedo: Array, gloss: float) -> None:
        """Add a surface, whose depth is infinite where there is none."""
        nearer = (depth_mm < self.depth_mm).view(np.uint8)
        cv2.copyTo(_normals(np.minimum(depth_mm, self.depth_mm), self.rays), nearer, self.normals)
        cv2.copyTo(albedo, nearer, self.albedo)
        self.gloss[nearer > 0] = gloss
        self.depth_mm = np.minimum(depth_mm, self.depth_mm)


def _normals(depth_mm: Array, rays: Array) -> Array:
    """Not yet of unit length."""
    x, y = rays[..., 0], rays[..., 1]
    log_depth = np.log(depth_mm)
    per_pixel = 1 / (2 * (x[0, 1] - x[0, 0]))
    across = cv2.Sobel(log_depth, -1, 1, 0, ksize=1, scale=per_pixel, borderType=cv2.BORDER_REPLICATE).clip(-5, 5)
    down = cv2.Sobel(log_depth, -1, 0, 1, ksize=1, scale=per_pixel, borderType=cv2.BORDER_REPLICATE).clip(-5, 5)
    return cv2.merge([across, down, -1 - x * across - y * down])


class VariedScene:
    """One random view. `textures` are logarithms of albedo, from the two functions above."""

    def __init__(self, seed: int, size: Size, textures: Sequence[Array]) -> None:
        self.rng = rng = np.random.default_rng(seed)
        self.size, self.textures = size, textures
        self.distance_mm = _TYPICAL_MM * float(np.exp(rng.uniform(-0.45, 0.45)))
        self.focal_px = size[0] * _log_uniform(rng, 0.65, 1.1)
        rows, columns = np.indices(size[::-1], np.float32)
        centre = np.array(size) * rng.uniform(0.45, 0.55, 2)
        self.x, self.y = (columns - float(centre[0])) / self.focal_px, (rows - float(centre[1])) / self.focal_px
        self.rays = cv2.merge([self.x, self.y, np.ones_like(self.x)])
        self.colour = self._tissue_colour()

    def film(self) -> tuple[Array, Array]:
        """The RGB image, and the focal length in widths over the depth in mm, which is 0 outside the picture."""
        view = self._anatomy()
        if self.rng.random() < 0.3:
            for _ in range(self.rng.integers(1, 3)):
                self._draw_instrument(view)
        picture = self._picture()
        image = self._record(self._shade(view) * picture[..., None])
        return image, (picture > 0.9) * self.focal_px / self.size[0] / view.depth_mm

    def _noise(self, feature_mm: float) -> Array:
        return _noise(self.rng, self.size, feature_mm * self.focal_px / self.distance_mm)

    def _tissue_colour(self) -> Array:
        shown = self.rng.choice(_TISSUE_COLOURS) * self.rng.uniform(0.88, 1.12, 3).astype(np.float32)
        return shown**_DISPLAY_GAMMA

    def _relief_mm(self) -> Array:
        """Hills, folds and lobules."""
        rng = self.rng
        relief = rng.uniform(0.5, 4) * self._noise(45) + _log_uniform(rng, 0.05, 1) * self._noise(14)
        for spacing_mm in (40, 12):
            if rng.random() < 0.4:
                creases = np.sqrt(self._noise(spacing_mm) ** 2 + 0.02)
                relief -= spacing_mm * rng.uniform(0.02, 0.13) * (creases - 0.7)
        return relief

    def _albedo(self, depth_mm: Array) -> Array:
        """A texture of a true size, so that it looks finer further away."""
        rng = self.rng
        texture = self.textures[rng.integers(len(self.textures))]
        angle, texels_a_mm = rng.uniform(0, 2 * np.pi), 3.6 * _log_uniform(rng, 0.8, 1.25)
        cos, sin = float(np.cos(angle)) * texels_a_mm, float(np.sin(angle)) * texels_a_mm
        start_x, start_y = rng.uniform(0, _TEXELS, 2).tolist()
        reach = np.minimum(depth_mm, 400)
        columns, rows = reach * (cos * self.x + sin * self.y) + start_x, reach * (cos * self.y - sin * self.x) + start_y
        colour = self.colour * _log_uniform(rng, 0.8, 1.25) if rng.random() < 0.6 else self._tissue_colour()
        painted = cv2.exp(texture * _log_uniform(rng, 0.3, 1.4)) * colour
        return cv2.remap(painted, columns, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REFLECT)

    def _anatomy(self) -> _View:
        """A tilted bed or a cavity, with organs on it. Some organs lie alone on a dark cloth."""
        rng, x, y = self.rng, self.x, self.y
        organs = int(rng.choice([0, 0, 1, 1, 2, 3, 5]))
        tilt_x, tilt_y = rng.normal(0, 0.35, 2).tolist()
        bend = rng.normal(-0.15, 0.45)
        bed_mm = self.distance_mm * (rng.uniform(1.05, 1.45) if organs else 1)
        depth_mm = bed_mm * np.exp(tilt_x * x + tilt_y * y + bend * (x * x + y * y) + self._relief_mm() / bed_mm)
        albedo, gloss = self._albedo(depth_mm), 1.0
        if organs and rng.random() < 0.2:
            albedo, gloss = albedo * 0.05, 0.05
        view = _View(self.rays, depth_mm, _normals(depth_mm, self.rays), albedo, np.full_like(depth_mm, gloss))
        for _ in range(organs):
            organ_mm = self._organ_depth_mm()
            view.draw(organ_mm, self._albedo(organ_mm), gloss=rng.uniform(0.5, 1.3))
        return view

    def _organ_depth_mm(self) -> Array:
        """A rounded lobe or a loop of bowel, with an uneven outline."""
        rng = self.rng
        near_mm = self.distance_mm * rng.uniform(0.85, 1.15)
        width_mm = _log_uniform(rng, 9, 45)
        length_mm, angle = width_mm * _log_uniform(rng, 1, 3.5), rng.uniform(0, np.pi)
        middle_x, middle_y = rng.normal(0, 0.27, 2).tolist()
        x_mm, y_mm = (self.x - middle_x) * near_mm, (self.y - middle_y) * near_mm
        cos, sin = float(np.cos(angle)), float(np.sin(angle))
        along = (cos * x_mm + sin * y_mm) / length_mm
        across = (cos * y_mm - sin * x_mm) / width_mm + rng.uniform(0, 0.3) * self._noise(2 * width_mm)
        inside = 1 - along**2 - across**2
        height_mm = min(width_mm * rng.uniform(0.35, 1), 0.45 * near_mm)
        tilt_x, tilt_y = rng.normal(0, 0.3, 2).tolist()
        sunk_mm = (
            height_mm * (1 - np.sqrt(inside.clip(min=0))) + tilt_x * x_mm + tilt_y * y_mm + 0.5 * self._relief_mm()
        )
        return np.where(inside > 0, near_mm * np.exp(sunk_mm / near_mm), np.inf)

    def _draw_instrument(self, view: _View) -> None:
        """A shaft that comes from the camera's side, and whose tip touches the tissue or hovers over it."""
        rng = self.rng
        column, row = (int(side * rng.uniform(0.2, 0.8)) for side in self.size)
        tip = self.rays[row, column] * view.depth_mm[row, column] * rng.uniform(0.72, 0.99)
        angle = rng.uniform(0, 2 * np.pi)
        axis = unit(np.array([np.cos(angle), np.sin(angle), -rng.uniform(0.15, 0.8)], np.float32))
        radius_mm, jaw_mm = float(rng.choice([0.6, 1.5, 2.5, 2.5, 4, 4])), rng.uniform(5, 18)
        origin = np.zeros(3, np.float32)
        depth_mm = Instrument(tip + 0.5 * jaw_mm * axis, axis, radius_mm).depth(origin, self.rays)
        for _ in range(2):
            opening = rng.normal(0, 0.2, 3).astype(np.float32)
            jaw = Instrument(tip + jaw_mm * opening / 2, unit(axis - opening), 0.4 * radius_mm).depth(origin, self.rays)
            is_jaw = (self.rays * np.minimum(jaw, 1e4)[..., None] - tip) @ axis < 0.6 * jaw_mm
            depth_mm = np.where(is_jaw, np.minimum(jaw, depth_mm), depth_mm)
        depth_mm = np.where(depth_mm > 0.25 * self.distance_mm, depth_mm, np.inf).astype(np.float32)
        from_tip_mm = (self.rays * np.minimum(depth_mm, 1e4)[..., None] - tip) @ axis
        metal = _log_uniform(rng, 0.06, 0.5) * np.exp(0.4 * self._noise(1.5))
        grey = np.where(from_tip_mm < jaw_mm, metal, _log_uniform(rng, 0.015, 0.35)).astype(np.float32)
        view.draw(depth_mm, grey[..., None] * rng.uniform(0.8, 1.2, 3).astype(np.float32), gloss=rng.uniform(0.3, 2))

    def _shade(self, view: _View) -> Array:
        """The radiance under a spotlight beside the lens."""
        rng = self.rng
        light = np.array([*rng.normal(0, 2.5, 2), 0], np.float32)
        to_light = light - self.rays * view.depth_mm[..., None]
        falloff = _TYPICAL_MM**2 / dot(to_light, to_light)
        to_light = unit(to_light)
        aim = unit(np.array([*rng.normal(0, 0.06, 2), -1], np.float32))
        irradiance = falloff * (to_light @ aim) ** _log_uniform(rng, 1, 14)
        normals = unit(view.normals)
        facing = dot(normals, to_light).clip(min=0)
        scattered = rng.uniform(0.1, 0.6)  # light that enters tissue comes out nearby, which softens the shading
        diffuse = (1 - scattered) * facing + scattered * cv2.blur(0.4 + 0.6 * facing, (7, 7))
        behind_mm = view.depth_mm - cv2.blur(view.depth_mm, (15, 15))
        crevices = np.exp(-rng.uniform(0, 0.25) * behind_mm.clip(0, 4))
        radiance = view.albedo * (diffuse * crevices * irradiance)[..., None]
        radiance += rng.uniform(0, 0.25) * cv2.blur(radiance, (61, 61)) * (view.albedo / 0.5)  # from other surfaces

        ripples = _log_uniform(rng, 0.01, 0.14) * cv2.merge([self._noise(_log_uniform(rng, 0.6, 2.5)) for _ in "xyz"])
        mirrored = dot(unit(normals + ripples), to_light).clip(0.5, 1)
        sheen = _log_uniform(rng, 0.003, 0.06) * mirrored**25
        highlight = _log_uniform(rng, 0.3, 6) * np.exp(_log_uniform(rng, 100, 1500) * (mirrored - 1))
        return radiance + (view.gloss * irradiance * (sheen + highlight))[..., None]

    def _picture(self) -> Array:
        """1 inside the scope's picture: the whole frame, a disc or a rectangle."""
        (width, height), rng = self.size, self.rng
        picture, kind = np.zeros((height, width), np.float32), rng.random()
        if kind < 0.3:
            centre = int(width * rng.uniform(0.43, 0.57)), int(height * rng.uniform(0.45, 0.55))
            cv2.circle(picture, centre, int(width * rng.uniform(0.4, 0.6)), 1, cv2.FILLED)
        elif kind < 0.5:
            left, right, top, bottom = rng.uniform(0, (0.25, 0.25, 0.1, 0.1)) * (width, width, height, height)
            picture[int(top) : height - int(bottom), int(left) : width - int(right)] = 1
        else:
            picture[:] = 1
        return cv2.blur(picture, (3, 3))

    def _record(self, radiance: Array) -> Array:
        """Exposure, which is automatic to any degree, then the lens's blur and the sensor's curve and noise."""
        rng = self.rng
        level = float(np.percentile(radiance[::4, ::4, 0], 85)) + 1e-3
        gain = (0.35 / level) ** rng.uniform(0.2, 0.9) * _log_uniform(rng, 0.5, 1.8)
        balance = np.exp(rng.normal(0, 0.12, 3)).astype(np.float32)
        blurred = cv2.GaussianBlur(radiance * (gain * balance), (0, 0), rng.uniform(0.4, 1))
        image = 255 * cv2.pow(blurred.clip(1e-6, 1), rng.uniform(0.45, 0.85))
        grain = _log_uniform(rng, 0.4, 3) * rng.standard_normal(image.shape[:2], np.float32)
        return (image + (grain + rng.uniform(0, 10))[..., None]).clip(0, 255).astype(np.uint8)
