"""Drawn meadows with known flowers, for running the survey without a camera."""
