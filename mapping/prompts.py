"""Moved."""

from mapping.mappers.prompts import DEFAULT_TEMPLATE, Prompter

__all__ = ["DEFAULT_TEMPLATE", "Prompter"]
