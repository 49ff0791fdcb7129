"""This package holds the use cases that the commands, pages and Python API call."""
