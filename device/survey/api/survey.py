"""This module defines `survey.Survey`, a folder of photos with their counts."""

import warnings
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from survey.analysis import rows
from survey.analysis.visits import read_results
from survey.api.adding import add_files
from survey.api.arguments import (
    Day,
    PathLike,
    checked_area,
    checked_backend,
    checked_text,
    existing_path,
    photo_files,
    place_name,
    scope_of,
)
from survey.api.result import Result
from survey.api.table import Table
from survey.importing.plots import import_plots
from survey.importing.species import import_species
from survey.records.entries import Plot, Species
from survey.records.folder import SurveyFolder
from survey.records.status import Status, read_status
from survey.reports.publication import Publication
from survey.rig.settings import load_settings
from survey.workflows.capturing import CapturePlan, Source
from survey.workflows.listing import FRAME_COLUMNS, frame_list
from survey.workflows.recounting import Recount, RecountChanges
from survey.workflows.reporting import choose_format, save_report

VISIT_KEY_COLUMNS = ("site", "plot", "date")
COUNT_COLUMNS = (*VISIT_KEY_COLUMNS, "species", "fcus", "area_m2", "fcus_per_m2")


class Survey:
    """A survey folder, the same one that the commands name with `--data`.

    The methods that read or recount frames take the same filters: `site`, `plot`,
    and the first and last day, `since` and `until`.

    Example::

        with survey.Survey.open("my-survey") as s:
            s.add_photos("card/", site="Dommel", plot="1")
            s.visits(since="2026-06-01").to_pandas()
    """

    def __init__(self, records: SurveyFolder) -> None:
        self._records = records

    @classmethod
    def open(cls, folder: PathLike, *, create: bool = True) -> "Survey":
        """Open a survey folder. Unless `create` is False, a missing one is made."""
        # An absolute path stays right if the program changes its working directory.
        return cls(SurveyFolder(Path(folder).expanduser().absolute(), create))

    def close(self) -> None:
        """Close the database. Every change is on the disk already."""
        self._records.db.close()

    def __enter__(self) -> "Survey":
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return f"<Survey {self.folder}>"

    @property
    def folder(self) -> Path:
        """The folder that holds the survey's database, photos and models."""
        return self._records.folder

    def add_photos(
        self,
        photos: PathLike | Iterable[PathLike],
        *,
        site: str | None = None,
        plot: str | int | None = None,
        area_m2: float | None = None,
        observer: str | None = None,
        habitat: str = "",
        notes: str = "",
        backend: str = "auto",
    ) -> list[Result]:
        """Store, log and count files and folders of photos, as `survey capture` does.

        There is a result for each file, in order. A photo that was added before is
        not added again, and stays at its plot. Each photo that is not assessed, or
        is left out of the totals as doubtful or repeated, gives a `UserWarning`.

        Example::

            results = s.add_photos("card/", site="Dommel", plot="1", area_m2=1)
        """
        settings = load_settings(self.folder)
        if observer is not None:
            checked_text("observer", observer)
            settings = settings.model_copy(update={"observer": observer})
        plan = CapturePlan(
            settings=settings,
            source=Source(files=photo_files(photos)),
            site=place_name("site", site),
            plot=place_name("plot", plot),
            area_m2=checked_area(area_m2),
            habitat=checked_text("habitat", habitat),
            notes=checked_text("notes", notes),
            backend=checked_backend(backend),
        )
        if not plan.source.files:
            # A capture without files would look for a camera.
            return []
        added = add_files(self._records, plan)
        for message in added.warnings:
            warnings.warn(message, stacklevel=2)
        return [Result(result) for result in added.results]

    def recount(
        self,
        model: PathLike | None = None,
        *,
        site: str | None = None,
        plot: str | int | None = None,
        since: Day | None = None,
        until: Day | None = None,
        backend: str = "auto",
    ) -> RecountChanges:
        """Count the stored photos that the model has not counted yet.

        `model` is a model file to install first. Earlier counts and people's
        corrections are kept.

        Example::

            changes = s.recount("new.wfm")
            print(changes.recounted, changes.before, changes.after)
        """
        job = Recount.prepare(
            self._records,
            scope_of(site, plot, since, until),
            None if model is None else existing_path(model),
            checked_backend(backend),
        )
        job.run(job.frame_ids)
        return job.changes

    def import_plots(self, file: PathLike, *, site: str | None = None) -> Table:
        """Import plots from CSV, xlsx or GeoJSON. `site` is for rows that name none."""
        plots = import_plots(
            self._records, existing_path(file), place_name("site", site)
        )
        return Table((plot.model_dump() for plot in plots), Plot.columns())

    def import_species(self, file: PathLike) -> Table:
        """Import what is known about species, such as nectar, from CSV or xlsx."""
        species = import_species(self._records, existing_path(file))
        records = (entry.model_dump() for entry in species)
        return Table(records, Species.columns())

    def status(self) -> Status:
        """Return how many frames are logged, counted, waiting and unsynced."""
        return read_status(self._records.db)

    def frames(
        self,
        *,
        site: str | None = None,
        plot: str | int | None = None,
        since: Day | None = None,
        until: Day | None = None,
    ) -> Table:
        """Return a row for each logged photo, as `survey frames --json` prints it."""
        listed = frame_list(self._records, scope_of(site, plot, since, until))
        return Table(listed.records, FRAME_COLUMNS)

    def visits(
        self,
        *,
        site: str | None = None,
        plot: str | int | None = None,
        since: Day | None = None,
        until: Day | None = None,
    ) -> Table:
        """Return a row of totals for each visit, which is a plot on a day.

        If none of a visit's frames was counted, its figures are None.
        """
        results = read_results(self._records, scope_of(site, plot, since, until))
        records = list(rows.visit_records(results))
        return Table(records, list(records[0]) if records else VISIT_KEY_COLUMNS)

    def counts(
        self,
        *,
        site: str | None = None,
        plot: str | int | None = None,
        since: Day | None = None,
        until: Day | None = None,
    ) -> Table:
        """Return a row for each visit and species.

        A count of 0 means that the model looked for the species and did not find
        it. A species that was not looked for has no row, and neither has a visit
        without a counted frame.
        """
        results = read_results(self._records, scope_of(site, plot, since, until))
        records: list[dict[str, Any]] = []
        for visit in results.visits:
            counts = visit.counts
            for species, area_m2 in sorted(visit.areas_sought().items()):
                fcus = counts.get(species, 0)
                records.append(
                    {
                        **rows.visit_key(visit),
                        "species": species,
                        "fcus": fcus,
                        "area_m2": area_m2,
                        "fcus_per_m2": fcus / area_m2,
                    }
                )
        return Table(records, COUNT_COLUMNS)

    def report(
        self,
        file: PathLike,
        *,
        format: str | None = None,
        site: str | None = None,
        plot: str | int | None = None,
        since: Day | None = None,
        until: Day | None = None,
        publication: Publication | None = None,
    ) -> list[Path]:
        """Write a report, as `survey report -o` does, and return the files written.

        `format` is "csv", "matrix", "xlsx", "geojson", "dwca" or "html". By default
        it follows from the file's suffix. A Darwin Core Archive ("dwca") needs a
        `publication`. Each notice about the results gives a `UserWarning`.

        Example::

            s.report("results.xlsx", site="Dommel")
        """
        path = Path(file).expanduser()
        scope = scope_of(site, plot, since, until)
        format_name = choose_format(path, format)
        if publication:
            _check_publication(publication, format_name)
        notices: list[str] = []
        files = save_report(
            self._records, scope, path, format_name, publication, notices.append
        )
        for notice in notices:
            warnings.warn(notice, stacklevel=2)
        return files


def _check_publication(publication: Publication, format_name: str) -> None:
    if format_name != "dwca":
        raise ValueError(
            f'a publication needs format="dwca"; {format_name} is never blurred, '
            "and is not for publishing"
        )
    for field in ("title", "creator", "contact", "description"):
        checked_text(field, getattr(publication, field))
