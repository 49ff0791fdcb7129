"""This package describes a dataset, and finds what in it deserves a second look."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from survey_trainer.datasets.model import Finding
from survey_trainer.datasets.reader import read_datasets
from survey_trainer.evaluation.audit.figures import dataset_figures
from survey_trainer.evaluation.audit.labels import label_findings
from survey_trainer.evaluation.audit.pixels import pixel_findings
from survey_trainer.evaluation.audit.predictions import model_findings
from survey_trainer.evaluation.inference import open_model


@dataclass(frozen=True, slots=True)
class Audit:
    """An audit holds a dataset's figures and findings."""

    figures: dict[str, Any]
    findings: list[Finding]

    def findings_by_kind(self) -> dict[str, list[Finding]]:
        by_kind = defaultdict(list)
        for finding in self.findings:
            by_kind[finding.kind].append(finding)
        return dict(by_kind)

    def as_dict(self) -> dict[str, Any]:
        findings = [asdict(finding) for finding in self.findings]
        return {**self.figures, "findings": findings}


def audit_datasets(
    paths: Sequence[Path],
    area_m2: float | None = None,
    check_pixels: bool = True,
    model: Path | None = None,
) -> Audit:
    """Check the labels, and optionally the pixels and what a model sees in them."""
    dataset = read_datasets(paths, area_m2, need_photos=False)
    findings = [*label_findings(dataset.photos), *dataset.findings]
    if check_pixels:
        findings.extend(pixel_findings(dataset.photos))
    if model:
        counter, _ = open_model(model)
        findings.extend(model_findings(dataset.photos, counter))
    return Audit(dataset_figures(dataset.photos), findings)
