"""Moved."""

from mapping.mappers.answers import BadAnswer, ask_for_json, build_response_format, find_quote, read_answer

__all__ = ["BadAnswer", "ask_for_json", "build_response_format", "find_quote", "read_answer"]
