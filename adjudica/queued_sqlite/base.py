"""SQLite's waiting writers only poll, so on a busy server one can lose its turn for as long as others keep coming."""

import threading
from collections import deque
from collections.abc import Callable
from typing import Any

from django.db import OperationalError
from django.db.backends.sqlite3 import base

from annotation.jobs import priority

_WRITES = ("BEGIN IMMEDIATE", "INSERT", "UPDATE", "DELETE")
_queue: deque[object] = deque()
_moved = threading.Condition()


class DatabaseWrapper(base.DatabaseWrapper):
    """The queue only orders this process's writers. SQLite's own lock still keeps the data safe."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        super().__init__(*arguments, **options)
        self._queued = False
        self.execute_wrappers.append(self._execute_in_turn)

    def _execute_in_turn(self, execute: Callable[..., Any], sql: str, *rest: Any) -> Any:
        try:
            if not self.connection.in_transaction and sql.startswith(_WRITES):
                self._wait_for_turn()
            return execute(sql, *rest)
        finally:
            self._end_turn()

    def _wait_for_turn(self) -> None:
        priority.go_ahead(self)  # were it to give way to a save now, the save would wait for it
        with _moved:
            _queue.append(self)
            self._queued = True
            if not _moved.wait_for(lambda: _queue[0] is self, self.settings_dict["OPTIONS"]["timeout"]):
                raise OperationalError("database is locked")

    def _end_turn(self) -> None:
        if self._queued and not self.connection.in_transaction:
            self._leave()

    def commit(self) -> None:
        try:
            super().commit()
        finally:
            self._end_turn()

    def rollback(self) -> None:
        try:
            super().rollback()
        finally:
            self._end_turn()

    def close(self) -> None:
        try:
            super().close()
        finally:
            self._leave()

    def _leave(self) -> None:
        if self._queued:
            with _moved:
                _queue.remove(self)
                self._queued = False
                _moved.notify_all()
            priority.finish(self)
