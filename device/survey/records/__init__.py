"""This package keeps a survey folder: its journal, its photos and its current counts.

The journal is the record, and its rows are only ever added. Read in this order:

- `entries.py` lists the kinds of row, and `journal.py` stores and orders them.
- `current.py` replays one frame's rows to get its present state.
- `flowers.py` and `fixes.py` lay people's corrections over a model's detections.
- `descriptions.py` merges lists, and `conflicts.py` finds where copies disagree.
- `derived.py` copies that state into tables that are quick to query.
- `folder.py` ties these together, and `corrections.py` writes people's edits.
- `assessing.py` runs the counter on a frame's photo, and writes the count.

A *copy* is one folder of a survey, on a rig or a hub. *Format 1* is what the first
release stored. Its rows stay in the journal as they are, so they must still be read.
"""
