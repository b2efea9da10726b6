"""Rows of figures, with their coverage and warnings, from plain arrays. No Django, so notebooks can use it.

`scoring.analyses` does the same for a stored study, and lays the rows out as tables.
"""
