"""From a photo to one box for each flower. Nothing here stores or senses anything."""
