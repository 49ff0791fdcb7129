"""The demo camera renders square metres of meadow, whose true counts are known."""

from functools import cached_property

import numpy as np

from survey.demo.meadow import Meadow, render, scatter
from survey.rig.cameras.base import encode_preview
from survey.rig.shots import Shot

MEAN_FCUS = {"daisy": 32, "dandelion": 15, "tulip": 7, "rose": 4, "sunflower": 2}


class DemoCamera:
    """A camera whose every shot is a new 30-megapixel meadow."""

    def __init__(self, first_seed: int) -> None:
        self.seed = first_seed

    @cached_property
    def meadow(self) -> Meadow:
        """The meadow that is in view, which is rendered when it is first needed."""
        rng = np.random.default_rng(self.seed)
        counts = {name: int(rng.poisson(mean)) for name, mean in MEAN_FCUS.items()}
        return render(scatter(counts, self.seed), self.seed)

    def shoot(self) -> Shot:
        name = f"demo-{self.seed}.jpg"
        shot = Shot(name, self.meadow.jpeg(), truth=self.meadow.counts)
        self.seed += 1
        del self.meadow
        return shot

    def preview(self) -> bytes:
        return encode_preview(np.asarray(self.meadow.image.reduce(10)))

    def close(self) -> None:
        pass
