"""Importing in steps: store files, preview them under some choices, then import what was previewed."""

from annotation.importing.uploads.choices import Choices
from annotation.importing.uploads.steps import change_choices, discard_upload, start_import, start_upload

__all__ = ["Choices", "change_choices", "discard_upload", "start_import", "start_upload"]
