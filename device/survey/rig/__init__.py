"""The rig: cameras, triggers, position, footprint, photo quality and the capture loop."""
