"""What each species looks like from above, and how one bloom is drawn."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from PIL import Image

Colour = tuple[int, int, int]
Floats = NDArray[np.float32]

ANGLES = np.linspace(-np.pi, np.pi, 2048, dtype=np.float32)


@dataclass(frozen=True, slots=True)
class Look:
    """How one species is drawn. Radii are fractions of the bloom's radius."""

    petals: int
    whorl_radii: tuple[float, ...]  # outermost first
    petal_width: float  # 1 just meets its neighbours
    bluntness: float  # 1 is pointed, 2 round, 4 square
    cupping: float  # 0 lies flat, 1 is deeply shaded towards the base
    colours: tuple[tuple[Colour, Colour], ...]  # (base, tip) of each variety
    disc_radius: float
    disc_colours: tuple[Colour, Colour]  # centre, rim
    size_range_px: tuple[int, int]  # long side at 0.2 mm per pixel
    stamens: int = 0


LOOKS: dict[str, Look] = {
    "daisy": Look(
        petals=22, whorl_radii=(1.0,), petal_width=1.15, bluntness=3.5, cupping=0.12,
        colours=(((228, 230, 212), (250, 250, 252)), ((236, 234, 226), (250, 243, 248))),
        disc_radius=0.3, disc_colours=((222, 190, 28), (244, 180, 14)), size_range_px=(65, 190),
    ),
    "dandelion": Look(
        petals=38, whorl_radii=(1.0, 0.82, 0.62, 0.42, 0.24), petal_width=1.0, bluntness=5.0, cupping=0.1,
        colours=(((250, 176, 4), (255, 226, 24)), ((246, 190, 6), (252, 234, 48))),
        disc_radius=0.09, disc_colours=((226, 160, 6), (250, 190, 10)), size_range_px=(85, 210),
    ),
    "rose": Look(
        petals=5, whorl_radii=(1.0, 0.8, 0.62, 0.46, 0.32, 0.2, 0.1), petal_width=1.75, bluntness=2.8,
        cupping=0.6,
        colours=(
            ((150, 4, 20), (214, 24, 48)), ((232, 84, 128), (252, 182, 204)),
            ((196, 14, 84), (244, 74, 144)), ((246, 140, 70), (254, 208, 164)),
            ((240, 208, 150), (252, 246, 230)), ((244, 164, 16), (254, 222, 84)),
        ),
        disc_radius=0.0, disc_colours=((0, 0, 0), (0, 0, 0)), size_range_px=(110, 340),
    ),
    "sunflower": Look(
        petals=20, whorl_radii=(1.0, 0.94), petal_width=1.3, bluntness=1.5, cupping=0.15,
        colours=(((238, 146, 4), (255, 214, 20)), ((244, 176, 6), (254, 226, 44))),
        disc_radius=0.43, disc_colours=((44, 34, 16), (100, 56, 18)), size_range_px=(220, 750),
    ),
    "tulip": Look(
        petals=3, whorl_radii=(1.0, 0.92), petal_width=0.95, bluntness=1.7, cupping=0.55,
        colours=(
            ((190, 10, 10), (238, 40, 30)), ((250, 190, 20), (240, 84, 18)),
            ((238, 190, 10), (254, 226, 50)), ((246, 196, 206), (238, 92, 150)),
            ((84, 18, 100), (156, 58, 172)),
        ),
        disc_radius=0.1, disc_colours=((214, 208, 110), (168, 170, 60)), size_range_px=(100, 280), stamens=6,
    ),
}  # fmt: skip


def draw_bloom(
    look: Look, size: tuple[int, int], rng: np.random.Generator
) -> Image.Image:
    """An RGBA bloom whose petals reach all four edges of `size`."""
    side = int(np.clip(1.4 * max(size), 128, 640))
    y, x = np.meshgrid(
        *[np.linspace(-1.2, 1.2, side, dtype=np.float32)] * 2, indexing="ij"
    )
    # Sliding the centre further than the rim is what a tilted bloom looks like.
    depth = np.clip(1 - x * x - y * y, 0, 1) * (0.07 + 0.2 * look.cupping)
    x = x + depth * rng.uniform(-1, 1) + 0.035 * _waves(side, 7, rng)
    y = y + depth * rng.uniform(-1, 1) + 0.035 * _waves(side, 7, rng)
    radius, angle = np.hypot(x, y), np.arctan2(y, x)

    shade, along, alpha = _petals(look, radius, angle, rng)
    light = (
        rng.uniform(0.9, 1.04)
        + 0.3 * look.cupping
        + 0.08 * _waves(side, 5, rng)
        - 0.05 * (x + y)
    )
    base, tip = look.colours[rng.integers(len(look.colours))]
    # Shadows in a bloom are lit through its petals, so they deepen in colour rather than turn grey.
    rgb = _blend(base, tip, along) / 255
    rgb *= 255 * np.clip(1 - (1 - shade * light) * (1.5 - 0.75 * rgb), 0, 1.05)
    if look.stamens:
        spoke = np.cos(look.stamens * angle + rng.uniform(0, 6)) - 0.55
        anther = spoke - ((radius - look.disc_radius - 0.11) / 0.16) ** 2
        rgb += (_blend((44, 26, 30), (70, 46, 24), along) - rgb) * np.clip(
            8 * anther, 0, 1
        )
    if look.disc_radius:
        florets = _waves(side, 80, rng)
        reach = radius / look.disc_radius + 0.05 * florets
        rgb *= 1 - 0.3 * np.clip((1.3 - reach) / 0.3, 0, 1)
        dome = (
            1
            - 0.14 * (x + y) / look.disc_radius
            + 0.3 * florets * reach
            + 0.07 * np.cos(9 * reach)
        )
        cover = np.clip((1 - reach) * 14, 0, 1)
        rgb += (
            _blend(*look.disc_colours, np.clip(reach, 0, 1) ** 2) * dome - rgb
        ) * cover
        alpha = np.maximum(alpha, cover)
    rgb *= rng.uniform(0.96, 1.03, (3, 1, 1)).astype(np.float32)

    bands = [
        Image.fromarray(band.clip(0, 255).astype(np.uint8))
        for band in (*rgb, 255 * alpha)
    ]
    tight = Image.fromarray(alpha > 0.5).getbbox()
    return Image.merge("RGBA", bands).resize(size, Image.Resampling.BILINEAR, tight)


def _petals(
    look: Look, radius: Floats, angle: Floats, rng: np.random.Generator
) -> Floats:
    """Three planes: brightness, position from petal base (0) to tip (1), and opacity."""
    side = len(radius)
    planes = np.zeros((3, side, side), np.float32)
    column = ((angle + np.pi) * ((len(ANGLES) - 1) / (2 * np.pi))).astype(np.intp)
    count = look.petals + round(look.petals * rng.uniform(-0.09, 0.09))
    turn = rng.uniform(0, 2 * np.pi)
    for whorl in look.whorl_radii:
        turn += np.pi / count * rng.uniform(0.8, 1.2)
        margin = max(0, int(side * (1 - whorl - 0.25) / 2))
        window = np.s_[margin : side - margin]
        shade, along, alpha = planes[:, window, window]
        r, at = radius[window, window], column[window, window]
        axes = (
            turn + (np.arange(count) + rng.normal(0, 0.09, count)) * 2 * np.pi / count
        )
        # Alternate petals lie over their neighbours.
        for layer in (axes[::2], axes[1::2]) if count > 4 else (axes,):
            outline, veins = _outline(look, layer, rng)
            edge = (whorl * outline)[at]
            cover = np.clip((edge - r) * (side / 2.4), 0, 1)
            spread = np.convolve(
                np.pad(outline, 16, "wrap"),
                np.full(33, whorl / 33, np.float32),
                "valid",
            )
            shade *= 1 - (0.12 + 0.4 * look.cupping) * np.clip(
                1 - (r - spread[at]) * 11, 0, 1
            )
            out = np.minimum(r / (0.6 * edge + 0.4 * whorl), 1)
            shade += (veins[at] * (1 - look.cupping * (1 - out * out)) - shade) * cover
            along += (out * (0.45 + 0.55 * whorl) - along) * cover
            np.maximum(alpha, cover, out=alpha)
    return planes


def _outline(
    look: Look, axes: NDArray[np.float64], rng: np.random.Generator
) -> tuple[Floats, Floats]:
    """Petal length and brightness at each of ANGLES, for petals that point along `axes`."""
    turns = (ANGLES - axes[:, None].astype(np.float32)) / (2 * np.pi)
    offsets = (turns - np.rint(turns)) * (2 * look.petals / look.petal_width)
    petal = np.abs(offsets).argmin(axis=0)
    across = np.clip(offsets[petal, np.arange(len(ANGLES))], -1, 1)
    length = (
        rng.uniform(0.86, 1.02, len(axes))[petal]
        * (1 - np.abs(across) ** look.bluntness) ** 0.42
    )
    length *= 1 + 0.025 * np.interp(
        ANGLES, np.linspace(-np.pi, np.pi, 48), rng.uniform(-1, 1, 48)
    )
    streaks = np.interp(
        ANGLES, np.linspace(-np.pi, np.pi, 260), rng.normal(0, 0.022, 260)
    )
    fold = (
        rng.normal(0, 0.06, len(axes))[petal] * np.tanh(5 * across) - 0.08 * across**2
    )
    brightness = rng.uniform(0.95, 1.05, len(axes))[petal] + fold + streaks
    return length.astype(np.float32), brightness.astype(np.float32)


def _waves(side: int, cells: int, rng: np.random.Generator) -> Floats:
    coarse = Image.fromarray(rng.uniform(-1, 1, (cells, cells)).astype(np.float32))
    return np.asarray(coarse.resize((side, side), Image.Resampling.BICUBIC))


def _blend(start: Colour, end: Colour, share: Floats) -> Floats:
    first, last = np.array([start, end], np.float32)[..., None, None]
    blended: Floats = first + (last - first) * share
    return blended
