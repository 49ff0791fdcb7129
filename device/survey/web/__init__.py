"""`survey serve`: the hub for sync, the office pages, and the field screen."""
