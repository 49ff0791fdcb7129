"""This package builds the detection networks, and loads and saves their weights."""
