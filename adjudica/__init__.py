"""Blind coding, adjudication and mapper audits for evaluations of open-ended LLM answers.

`agreement`, `score` and `corrected_score` work on data frames, with no database, and `read_table` makes one of a file.
`open_study` reads a stored study.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from annotation.errors import Refusal

if TYPE_CHECKING:
    from adjudica._notebook.figures import agreement, corrected_score, score
    from adjudica._notebook.frames import AdjudicaWarning
    from adjudica._notebook.study import Study, open_study
    from adjudica._notebook.tables import read_table

__version__ = "0.2.0"
__all__ = ["AdjudicaWarning", "Refusal", "Study", "agreement", "corrected_score", "open_study", "read_table", "score"]

_MODULES = {
    **dict.fromkeys(("agreement", "corrected_score", "score"), "figures"),
    **dict.fromkeys(("Study", "open_study"), "study"),
    "AdjudicaWarning": "frames",
    "read_table": "tables",
}


def __getattr__(name: str) -> Any:
    """Imports on first use, because pandas would slow every command down."""
    if name not in _MODULES:
        raise AttributeError(f"module 'adjudica' has no attribute {name!r}")
    return getattr(import_module(f"adjudica._notebook.{_MODULES[name]}"), name)
