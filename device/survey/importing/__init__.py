"""This package reads the text files, spreadsheets, plot lists and species tables that users bring."""
