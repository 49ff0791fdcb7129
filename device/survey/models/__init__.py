"""This package reads model files and runs them on an inference back end."""
