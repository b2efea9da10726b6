import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from django.db import DatabaseError

from annotation.errors import Frozen, Refusal
from annotation.models import Study
from annotation.studies import require_open


@contextmanager
def recording_stop(study: Study, record: Callable[[str], object]) -> Iterator[None]:
    """If the run inside breaks off, `record` is given the reason."""
    try:
        yield
    except BaseException as error:
        if threading.main_thread().is_alive():  # otherwise the server is closing, and the next one resumes the run
            with suppress(DatabaseError, Frozen):
                record(_explain(error))
                require_open(study)  # deleting a study takes its rows from under the run, which is no crash
        raise


def _explain(error: BaseException) -> str:
    if isinstance(error, Frozen):  # this is read again after unfreezing
        return "It stopped when the study was frozen. Answers that came after that were not stored."
    # Only a refusal's words are known to be free of keys.
    return str(error) if isinstance(error, Refusal) else f"It was interrupted ({type(error).__name__})."
