"""This package keeps a survey folder: its journal, its photos and its current counts."""
