"""Guesses how files are to be read, and the codebook that they were judged by. A lead confirms both.

`profile` reads the files once, `texts`, `keys` and `raters` each give some of the columns a role, and `columns` leads
through them. `codebooks` works from the columns as they were finally chosen. `kinds` has what differs by kind of study.
"""
