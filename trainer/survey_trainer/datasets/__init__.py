"""This package reads and writes labelled photos in the common annotation formats."""
