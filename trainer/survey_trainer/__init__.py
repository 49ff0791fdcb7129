"""The workstation side: labelled photos in, a checkpoint and its measured accuracy out."""
