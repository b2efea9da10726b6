"""Moved."""

from annotation.names import FINAL, check_rater_name, list_raters, pick_mapper, pick_rater, title_rater

__all__ = ["FINAL", "check_rater_name", "list_raters", "pick_mapper", "pick_rater", "title_rater"]
