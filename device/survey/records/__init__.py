"""A survey folder: its journal, its photos, and the current counts derived from them. The only SQL."""
