"""This package reads the spreadsheets, plot lists and species tables of users."""
