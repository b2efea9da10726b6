"""Moved."""

from scoring.views.studies import download_archive as archive
from scoring.views.studies import freeze_or_delete as keeping
from scoring.views.studies import show_log as log

__all__ = ["archive", "keeping", "log"]
