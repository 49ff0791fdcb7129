"""This package counts the flowers in a photo: it scales, tiles, detects, merges and rescores."""
