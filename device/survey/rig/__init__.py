"""This package runs a rig: its settings, cameras, triggers, sensors and loop."""
