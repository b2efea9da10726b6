"""Handing responses to coders, and storing what they answer.

Building a query with the ORM takes ten times longer than running it, so those that every save makes are plain SQL.
Where such a query only rules out a rare case, the ORM then handles that case. `benchmarks.save_and_next` times it.
"""
