"""This module notices a shot that shows the same ground as the frame before it."""

from datetime import datetime, timedelta

from PIL import Image

from survey.errors import NotAssessed
from survey.geometry import Pixels
from survey.imaging.photo import Photo
from survey.imaging.quality import ground_pixels
from survey.imaging.repeats import ground_pattern, same_ground
from survey.records.entries import Plot
from survey.records.folder import SurveyFolder
from survey.records.queries import last_kept

REPEAT_WITHIN = timedelta(minutes=10)
"""Only a shot that is taken this close in time to a frame can repeat it."""


class RepeatFinder:
    """A comparison of each new shot with the last frame in its visit's totals.

    Frames that are left out of the totals are not compared with, so a good shot
    of the same ground after a blurred one is counted.
    """

    def __init__(self, survey: SurveyFolder) -> None:
        self.survey = survey
        # The next shot is compared with one of the last two frames, so their
        # patterns are kept, by frame id.
        self._patterns: dict[str, Image.Image] = {}

    def frame_repeated_by(
        self,
        frame_id: str,
        pixels: Pixels,
        plot: Plot,
        taken: datetime,
        replaces: str | None,
    ) -> str | None:
        """Return the id of the earlier frame that these pixels repeat, if any.

        A retake is meant to show the same ground as the frame that it `replaces`.
        """
        pattern = ground_pattern(pixels)
        earlier_id = last_kept(self.survey, plot.key, taken.date())
        kept = {frame_id: pattern}
        if earlier_id and earlier_id in self._patterns:
            kept[earlier_id] = self._patterns[earlier_id]
        self._patterns = kept

        if not earlier_id or earlier_id == replaces:
            return None
        earlier = self.survey.existing(earlier_id)
        if abs(earlier.taken - taken) > REPEAT_WITHIN:
            return None
        if earlier_id not in self._patterns:
            try:
                photo = Photo.open(self.survey.photo_of(earlier))
                earlier_pixels = ground_pixels(photo, earlier.footprint)
            except NotAssessed:
                # The earlier photo has been deleted by `survey free`.
                return None
            self._patterns[earlier_id] = ground_pattern(earlier_pixels)
        if same_ground(self._patterns[earlier_id], pattern):
            return earlier_id
        return None
