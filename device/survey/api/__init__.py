"""This package implements the Python API, whose names `survey` itself exports."""
