"""This package renders meadows with known flowers, so that a survey can run without a camera."""
