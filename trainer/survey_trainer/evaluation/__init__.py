"""This package scores a model against labelled photos, and audits the labels."""
