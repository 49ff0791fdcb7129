"""This package copies records and photos to a hub, by network or through a folder."""
