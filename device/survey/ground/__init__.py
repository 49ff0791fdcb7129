"""This package describes where a frame was taken and how much ground it covers."""
