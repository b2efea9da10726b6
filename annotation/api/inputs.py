"""Moved."""

from annotation.api.shapes import Names, Number, TextByName, flag, text, whole

__all__ = ["Names", "Number", "TextByName", "flag", "text", "whole"]
