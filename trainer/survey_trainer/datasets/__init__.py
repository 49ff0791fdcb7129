"""Labelled photos, read from whichever format they lie in."""
