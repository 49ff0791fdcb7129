"""Photo to working scale, to tiles, to a detector, to merged detections. No storage, no hardware."""
