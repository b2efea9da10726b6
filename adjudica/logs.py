"""The server's log. It names routes and kinds of error, since a path or a message could hold a secret or text."""

import logging
import threading
import time
import traceback
from collections.abc import Callable
from typing import Any

from django.http import HttpRequest, HttpResponse
from django.utils.functional import LazyObject

logger = logging.getLogger("adjudica.requests")
# These put a request's path or a job's exception in their messages.
_REDACTED_LOGGERS = ("django.request", "django.security", "celery.app.trace", "waitress", "asyncio")


def describe_request(request: HttpRequest) -> str:
    match = request.resolver_match
    method = request.method if request.method in ("GET", "HEAD", "POST", "PUT", "PATCH", "DELETE") else "OTHER"
    return f"{method} /{match.route}" if match else f"{method} (no route)"


def describe_user(request: HttpRequest) -> str:
    if member := getattr(request, "member", None):
        return f" study={member.study_id} user={member.user_id}"
    # The API puts a token's owner here. A lazy user is left alone, because it would ask a database that may be gone.
    user = getattr(request, "user", None)
    return f" user={user.pk}" if user is not None and not isinstance(user, LazyObject) and user.pk else ""


def log_thread_crashes() -> None:
    """Python's own hook prints the exception's words."""

    def log_crash(crash: threading.ExceptHookArgs) -> None:
        logging.getLogger("adjudica").error("A thread broke off", exc_info=crash.exc_value)

    threading.excepthook = log_crash


class Formatter(logging.Formatter):
    def formatMessage(self, record: logging.LogRecord) -> str:
        if record.name.startswith(_REDACTED_LOGGERS):
            request = getattr(record, "request", None)
            record.message = describe_request(request) if isinstance(request, HttpRequest) else "failed"
        return super().formatMessage(record)

    def formatException(self, ei: Any) -> str:
        lines: list[str] = []
        error = ei[1]
        while error and len(lines) < 5:
            code = getattr(error, "sqlite_errorname", None) or getattr(error, "sqlstate", None) or ""
            lines.append(f"{''.join(traceback.format_tb(error.__traceback__))}{type(error).__qualname__} {code}")
            error = error.__cause__
        return "\ncaused by\n".join(lines)


class RequestLog:
    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        started, response = time.perf_counter(), self.get_response(request)
        if logger.isEnabledFor(logging.INFO):
            who, taken = describe_user(request), 1000 * (time.perf_counter() - started)
            logger.info("%s %s %.0f ms%s", describe_request(request), response.status_code, taken, who)
        return response
