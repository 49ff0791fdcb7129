"""The field app: photographs a plot, counts its flowers and keeps the records."""
