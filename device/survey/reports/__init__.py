"""Results: current counts become visits, then figures, then the files that ecologists use."""
