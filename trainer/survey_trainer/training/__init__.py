"""This package trains a network on labelled photos and calibrates its thresholds."""
