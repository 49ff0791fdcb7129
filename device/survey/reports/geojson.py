"""The GeoJSON format: one flat feature per visit, at its plot's listed position."""

import json

from survey.analysis.rows import species_cells, visit_records
from survey.analysis.visits import Results


def geojson(results: Results) -> bytes:
    columns, features = [f"fcus {name}" for name in results.species], []
    for visit, record in zip(results.visits, visit_records(results), strict=True):
        point = [record.pop("longitude"), record.pop("latitude")]
        feature = {
            "type": "Feature",
            "geometry": None
            if None in point
            else {"type": "Point", "coordinates": point},
            "properties": record
            | dict(zip(columns, species_cells(visit, results.species), strict=True)),
        }
        features.append(
            json.dumps(feature, ensure_ascii=False, allow_nan=False, default=str)
        )
    return (
        '{"type": "FeatureCollection", "features": [\n'
        + ",\n".join(features)
        + "\n]}\n"
    ).encode()
