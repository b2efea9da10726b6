"""Calling a Chat Completions endpoint many times. Nothing here knows of mappers or the database."""
