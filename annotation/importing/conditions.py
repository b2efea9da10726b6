"""Moved."""

from annotation.importing.prompts import MESSAGES, PROMPT_VERSION, name_under, read_condition

__all__ = ["MESSAGES", "PROMPT_VERSION", "name_under", "read_condition"]
