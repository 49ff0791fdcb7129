"""This package reads photos and their metadata, judges their quality and draws on them."""
