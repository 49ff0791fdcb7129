"""The GeoJSON format: one flat feature per visit, at its plot's listed position."""

import json

from survey.analysis.rows import species_counts, visit_records
from survey.analysis.visits import Results


def geojson(results: Results) -> bytes:
    """Write the results as a feature collection, with one feature on each line."""
    species_columns = [f"fcus {name}" for name in results.species]
    lines = []
    for visit, properties in zip(results.visits, visit_records(results), strict=True):
        longitude = properties.pop("longitude")
        latitude = properties.pop("latitude")
        geometry = None
        if longitude is not None and latitude is not None:
            geometry = {"type": "Point", "coordinates": [longitude, latitude]}
        counts = species_counts(visit, results.species)
        properties.update(zip(species_columns, counts, strict=True))
        feature = {"type": "Feature", "geometry": geometry, "properties": properties}
        lines.append(
            json.dumps(feature, ensure_ascii=False, allow_nan=False, default=str)
        )
    features = ",\n".join(lines)
    return f'{{"type": "FeatureCollection", "features": [\n{features}\n]}}\n'.encode()
