"""Shares out the server's threads, so that no one waits for someone else's work."""

import threading
from collections import Counter, deque
from typing import Any

from django.conf import settings
from django.http import parse_cookie
from django.urls import Resolver404, resolve
from waitress.channel import HTTPChannel
from waitress.task import ThreadedTaskDispatcher

from annotation.jobs import priority

QUICK_THREADS, SLOW_THREADS, SLOW_EACH = 6, 4, 2
CODING_ROUTES = {"api-next", "api-assignment", "api-skip", "desk"}
# These cost the same in a study of any size. Every other route is taken to be slow.
QUICK_ROUTES = {
    None,  # a static file, or nothing
    *("health", "home", "start", "account", "sign-in", "sign-out", "join"),
    *("mapper-progress", "generation", "api-run", "api-pause"),
}


class Dispatcher(ThreadedTaskDispatcher):
    """Quick requests have threads of their own. Slow ones take turns, person by person, and wait without a thread."""

    def __init__(self) -> None:
        super().__init__()
        self.set_thread_count(QUICK_THREADS)
        self._slow = ThreadedTaskDispatcher()
        self._slow.set_thread_count(SLOW_THREADS)
        self._waiting: deque[_SlowTask] = deque()
        self._running: Counter[str] = Counter()
        self._turns = threading.Lock()

    def add_task(self, task: Any) -> None:
        if (route := _name_route(task.requests[0])) in CODING_ROUTES:
            if self.active_count >= QUICK_THREADS and self.queue:
                priority.note_flood()
            super().add_task(_CodingTask(task))  # type: ignore[arg-type]
        elif route in QUICK_ROUTES:
            super().add_task(task)
        else:
            with self._turns:
                self._waiting.append(_SlowTask(self, task))
                self._admit()

    def end_turn(self, person: str) -> None:
        with self._turns:
            self._running -= Counter([person])
            self._admit()

    def _admit(self) -> None:
        if self._waiting and self._running.total() < SLOW_THREADS:
            turn = min(self._waiting, key=lambda turn: self._running[turn.person])
            if self._running[turn.person] < SLOW_EACH:
                self._waiting.remove(turn)
                self._running[turn.person] += 1
                self._slow.add_task(turn)  # type: ignore[arg-type]

    def shutdown(self, cancel_pending: bool = True, timeout: int = 5) -> bool:
        with self._turns:
            self._waiting.clear()
        self._slow.shutdown(cancel_pending, timeout)
        return super().shutdown(cancel_pending, timeout)


class _CodingTask:
    def __init__(self, channel: HTTPChannel) -> None:
        self._channel, self.cancel = channel, channel.cancel
        priority.expect_coders()
        priority.go_ahead(self)

    def service(self) -> None:
        try:
            self._channel.service()
        finally:
            priority.finish(self)


class _SlowTask:
    def __init__(self, dispatcher: Dispatcher, channel: HTTPChannel) -> None:
        self._dispatcher, self._channel, self.cancel = dispatcher, channel, channel.cancel
        headers = channel.requests[0].headers
        session = parse_cookie(headers.get("COOKIE", "")).get(settings.SESSION_COOKIE_NAME, "")
        self.person = headers.get("AUTHORIZATION") or session

    def service(self) -> None:
        try:
            with priority.giving_way():
                self._channel.service()  # which does nothing for a page that was left, as by a reload
        finally:
            self._dispatcher.end_turn(self.person)


def _name_route(request: Any) -> str | None:
    if request.error:
        return None
    path = request.path.removeprefix(settings.FORCE_SCRIPT_NAME or "")
    try:
        return resolve(f"{path.removesuffix('/')}/" if path.startswith("/api/") else path).url_name
    except Resolver404:
        return None
