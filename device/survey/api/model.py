"""This module defines `survey.Model`, which counts photos and logs nothing."""

from collections.abc import Iterable, Iterator

from survey.api.arguments import (
    PathLike,
    checked_area,
    checked_backend,
    checked_threshold,
    existing_path,
    photo_files,
)
from survey.api.pictures import Picture, name_of, open_picture
from survey.api.result import Result
from survey.errors import NotAssessed
from survey.models.backends import LoadedModel, load_model
from survey.models.file import BUILT_IN, ModelFile
from survey.workflows.counting import PhotoCounter


class Model:
    """A model that is ready to count. Load it once, and count many photos with it.

    Example::

        model = survey.Model.load()
        model.count("plot.jpg", area_m2=1).counts
    """

    def __init__(self, loaded: LoadedModel) -> None:
        self._loaded = loaded

    @classmethod
    def load(
        cls,
        file: PathLike | None = None,
        *,
        backend: str = "auto",
        threshold: float | None = None,
    ) -> "Model":
        """Load a model file, or without one the built-in model, and self-test it.

        `backend` is "tensorrt", "cuda", "openvino" or "cpu"; "auto" takes the first
        that works. `threshold` replaces the model's own score thresholds.
        """
        path = BUILT_IN if file is None else existing_path(file)
        backend = checked_backend(backend)
        threshold = checked_threshold(threshold)
        return cls(load_model(ModelFile.load(path), backend, threshold))

    @property
    def name(self) -> str:
        """The name that the model was given in training."""
        return self._loaded.file.card.name

    @property
    def id(self) -> str:
        """The SHA-256 of the model file."""
        return self._loaded.file.id

    @property
    def species(self) -> tuple[str, ...]:
        """The names that the model can give to a flower."""
        return self._loaded.file.card.species

    @property
    def backend(self) -> str:
        """The back end that runs the model."""
        return self._loaded.backend.name

    def count(
        self,
        photo: Picture,
        *,
        area_m2: float | None = None,
        habitat: str | None = None,
    ) -> Result:
        """Count the flowers in a path, a file's bytes, a Pillow image or an array.

        An array is RGB, RGBA or grey, with its channels last, in uint8 or uint16.
        `area_m2` is the ground that the photo covers, which sets the scale. Without
        it, a file's EXIF may give the area; otherwise 1 m² is assumed. `habitat`
        helps with doubtful species, if the model has learnt that habitat.

        A photo that is damaged, too large or too coarse raises `NotAssessed`.

        Example::

            model.count("plot.jpg", area_m2=0.25)
            model.count(cv2.imread("plot.jpg")[:, :, ::-1])  # OpenCV reads BGR.
        """
        counter = PhotoCounter(self._loaded, checked_area(area_m2), habitat)
        name = name_of(photo)
        try:
            opened, metadata = open_picture(photo)
        except NotAssessed as error:
            raise NotAssessed(f"{name}: {error}") from error
        result = counter.count_photo(opened, metadata, name)
        if result.reason:
            raise NotAssessed(f"{name}: {result.reason}")
        return Result(result, opened)

    def count_all(
        self,
        photos: PathLike | Iterable[PathLike],
        *,
        area_m2: float | None = None,
        habitat: str | None = None,
    ) -> Iterator[Result]:
        """Count files and folders of photos, and yield their results in order.

        The next photos are decoded while one is counted. A photo that cannot be
        counted does not stop the others: its result has a `reason`.

        Example::

            for result in model.count_all("card/", area_m2=1):
                print(result.photo, result.reason or result.counts)
        """
        counter = PhotoCounter(self._loaded, checked_area(area_m2), habitat)
        return map(Result, counter.count_files(photo_files(photos)))

    def __repr__(self) -> str:
        return f"<Model {self.name}: {len(self.species)} class(es), on {self.backend}>"
