"""This package reads photos and their metadata, judges them and draws on them."""
