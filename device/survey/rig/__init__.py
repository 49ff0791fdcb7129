"""This package runs a camera rig: its settings, cameras, triggers, sensors and capture loop."""
