"""Copying what the other side lacks, to a hub over the network or through a folder."""
