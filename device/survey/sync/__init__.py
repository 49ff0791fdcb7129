"""This package copies records and photos to a hub, over the network or through a folder."""
