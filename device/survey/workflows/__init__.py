"""This package holds the use cases that the commands and the Python API call."""
