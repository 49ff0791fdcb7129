"""This is the step of a rig's sync in which each side gets the model that it lacks."""

from survey.durable import write_durably
from survey.errors import SurveyError
from survey.models.file import ModelFile
from survey.records import stock
from survey.records.folder import SurveyFolder, has_hash, sha256
from survey.sync.outcome import SyncOutcome
from survey.sync.protocol import Parcel, Peer, Unreachable


def exchange_models(
    survey: SurveyFolder, peer: Peer, greeting: Parcel, outcome: SyncOutcome
) -> None:
    """Switch to the hub's model if it is new, and mend a lost file on either side."""
    model_id = greeting.model_id
    if model_id and greeting.model_lost:
        path = survey.model_path(model_id)
        if has_hash(path, model_id):
            peer.send_model(path)

    if model_id and model_id != survey.local.hub_model:
        try:
            outcome.new_model = _take_model(survey, peer, model_id)
        except Unreachable:
            raise
        except SurveyError as error:
            outcome.problems.append(f"the hub's model was not switched in: {error}")

    lost = stock.lost_model(survey)
    if lost and not _fetch_model(survey, peer, lost.id):
        outcome.problems.append(
            f"the file of the model {lost.name} is lost, and {peer.name} has no sound "
            "copy; install it again with `survey model install`"
        )


def _take_model(survey: SurveyFolder, peer: Peer, model_id: str) -> str:
    """Install the hub's model if its self-test passes on this rig, and return its name.

    A model that fails stays on disk, so that it is fetched only once.
    """
    from survey.models.backends import load_model

    path = survey.model_path(model_id)
    if not has_hash(path, model_id) and not _fetch_model(survey, peer, model_id):
        raise SurveyError(f"its file is missing or damaged at {peer.name}")
    model = load_model(ModelFile.load(path)).file
    survey.install_model(model)
    survey.local.hub_model = model_id
    return model.card.name


def _fetch_model(survey: SurveyFolder, peer: Peer, model_id: str) -> bool:
    """Store the peer's copy of a model file, and tell whether it had a sound one."""
    data = peer.model(model_id)
    if sha256(data) != model_id:
        return False
    write_durably(survey.model_path(model_id), data)
    return True
