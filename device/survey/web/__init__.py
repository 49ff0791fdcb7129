"""This package serves the sync hub, the office pages and the field screen."""
