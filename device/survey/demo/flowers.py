"""This module describes what each of the demo's species looks like from above."""

from dataclasses import dataclass

Colour = tuple[int, int, int]


@dataclass(frozen=True, slots=True)
class Look:
    """A look says how one species is drawn. Radii are fractions of the bloom's."""

    petals: int
    """This is the number of petals in each whorl."""
    whorl_radii: tuple[float, ...]
    """The outermost whorl comes first."""
    petal_width: float
    """At 1, a petal just meets its neighbours."""
    bluntness: float
    """A petal's tip is pointed at 1, round at 2 and square at 4."""
    cupping: float
    """At 0 the bloom lies flat, and at 1 it is deeply shaded towards its centre."""
    colours: tuple[tuple[Colour, Colour], ...]
    """Each variety has a colour for the base of a petal, and one for its tip."""
    disc_radius: float
    disc_colours: tuple[Colour, Colour]
    """These are the colours of the disc's centre and of its rim."""
    size_range_px: tuple[int, int]
    """This is the range of a bloom's longer side, at 0.2 mm per pixel."""
    stamens: int = 0


LOOKS: dict[str, Look] = {
    "daisy": Look(
        petals=22,
        whorl_radii=(1.0,),
        petal_width=1.15,
        bluntness=3.5,
        cupping=0.12,
        colours=(
            ((228, 230, 212), (250, 250, 252)),
            ((236, 234, 226), (250, 243, 248)),
        ),
        disc_radius=0.3,
        disc_colours=((222, 190, 28), (244, 180, 14)),
        size_range_px=(65, 190),
    ),
    "dandelion": Look(
        petals=38,
        whorl_radii=(1.0, 0.82, 0.62, 0.42, 0.24),
        petal_width=1.0,
        bluntness=5.0,
        cupping=0.1,
        colours=(((250, 176, 4), (255, 226, 24)), ((246, 190, 6), (252, 234, 48))),
        disc_radius=0.09,
        disc_colours=((226, 160, 6), (250, 190, 10)),
        size_range_px=(85, 210),
    ),
    "rose": Look(
        petals=5,
        whorl_radii=(1.0, 0.8, 0.62, 0.46, 0.32, 0.2, 0.1),
        petal_width=1.75,
        bluntness=2.8,
        cupping=0.6,
        colours=(
            ((150, 4, 20), (214, 24, 48)),
            ((232, 84, 128), (252, 182, 204)),
            ((196, 14, 84), (244, 74, 144)),
            ((246, 140, 70), (254, 208, 164)),
            ((240, 208, 150), (252, 246, 230)),
            ((244, 164, 16), (254, 222, 84)),
        ),
        disc_radius=0.0,
        disc_colours=((0, 0, 0), (0, 0, 0)),
        size_range_px=(110, 340),
    ),
    "sunflower": Look(
        petals=20,
        whorl_radii=(1.0, 0.94),
        petal_width=1.3,
        bluntness=1.5,
        cupping=0.15,
        colours=(((238, 146, 4), (255, 214, 20)), ((244, 176, 6), (254, 226, 44))),
        disc_radius=0.43,
        disc_colours=((44, 34, 16), (100, 56, 18)),
        size_range_px=(220, 750),
    ),
    "tulip": Look(
        petals=3,
        whorl_radii=(1.0, 0.92),
        petal_width=0.95,
        bluntness=1.7,
        cupping=0.55,
        colours=(
            ((190, 10, 10), (238, 40, 30)),
            ((250, 190, 20), (240, 84, 18)),
            ((238, 190, 10), (254, 226, 50)),
            ((246, 196, 206), (238, 92, 150)),
            ((84, 18, 100), (156, 58, 172)),
        ),
        disc_radius=0.1,
        disc_colours=((214, 208, 110), (168, 170, 60)),
        size_range_px=(100, 280),
        stamens=6,
    ),
}
