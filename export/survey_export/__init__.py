"""From a checkpoint to a model file that has been shown to count the same."""
