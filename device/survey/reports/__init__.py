"""This package writes results as HTML, CSV, xlsx, GeoJSON and Darwin Core files."""
