"""This package splits, tiles, balances and selects labelled photos for training."""
