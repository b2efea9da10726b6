"""A study's labels as arrays, and the one place where final labels are derived."""

from annotation.labels.columns import FAILED, MISSING, Column
from annotation.labels.finals import Finals, State
from annotation.labels.ledger import Ledger
from annotation.labels.ratings import Labels

__all__ = ["FAILED", "MISSING", "Column", "Finals", "Labels", "Ledger", "State"]
