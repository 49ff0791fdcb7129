"""This package holds the use cases that the commands and the web pages call."""
