"""Moved."""

from mapping.mappers.prompts import parse_template, read_template, write_template

__all__ = ["parse_template", "read_template", "write_template"]
