"""This package groups counts into visits and rounds, and estimates their figures."""
