"""This module makes room on a rig by deleting the photos that a hub holds safely."""

from survey.records.exchange import change_photo_states, photos_in_state
from survey.records.folder import SurveyFolder


def free_photos(survey: SurveyFolder) -> tuple[int, int]:
    """Delete the photos that a hub has confirmed, and return their number and bytes.

    A photo that still waits to be counted is kept.
    """
    confirmed = photos_in_state(survey, "confirmed", counted_only=True)
    change_photo_states(survey, list(confirmed), before=["confirmed"], after="freed")
    sizes = []
    # This also finds the photos that an interrupted run marked and did not delete.
    for frame_id, suffix in photos_in_state(survey, "freed").items():
        path = survey.photo_path(frame_id, suffix)
        if path.exists():
            sizes.append(path.stat().st_size)
            path.unlink()
    return len(sizes), sum(sizes)
