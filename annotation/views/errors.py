"""Error pages that say what happened and what to do."""

import logging
import sys
from collections.abc import Callable

from django.conf import settings
from django.core.exceptions import DisallowedHost
from django.db import DataError, InterfaceError, OperationalError
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import render
from django.template.loader import render_to_string

from annotation.access import ShutOut
from annotation.errors import NotFound, Refusal
from annotation.storage.database import require_database

logger = logging.getLogger(__name__)


def error_body(code: str, message: str) -> dict[str, dict[str, str]]:
    return {"error": {"code": code, "message": message}}


def show_error(request: HttpRequest, status: int, code: str, title: str, message: str) -> HttpResponse:
    if request.path_info.startswith("/api/"):
        return JsonResponse(error_body(code, message), status=status)
    context = {"title": title, "message": message}
    if status >= 500:  # the database may be gone, so the page must not ask who is signed in
        return HttpResponse(render_to_string("error.html", context), status=status)
    return render(request, "error.html", context, status=status)


class RefusalMiddleware:
    def __init__(self, get_response: Callable[[HttpRequest], HttpResponse]) -> None:
        self.get_response = get_response

    def __call__(self, request: HttpRequest) -> HttpResponse:
        if "\0" in request.path or "%00" in request.META.get("QUERY_STRING", ""):
            return show_error(request, 400, "invalid", "That cannot be read", "The address holds a NUL character.")
        try:
            require_database()
        except Refusal as refusal:
            logger.error("%s", refusal)
            return _show_outage(request)
        if request.path_info.startswith("/api/") and not request.path_info.endswith("/"):
            request.path_info += "/"  # a redirect would lose the body
        return self.get_response(request)

    def process_exception(self, request: HttpRequest, error: Exception) -> HttpResponse | None:
        if isinstance(error, OperationalError | InterfaceError):
            logger.error("The database failed", exc_info=error)
            return _show_outage(request)
        if isinstance(error, DataError):  # PostgreSQL is stricter than SQLite
            logger.error("The database refused a value", exc_info=error)
            message = "A value is too long or too large, or holds a NUL character. Change it and try again."
            return show_error(request, 400, "invalid", "That cannot be stored", message)
        if isinstance(error, NotFound):
            title = "You cannot enter this study" if isinstance(error, ShutOut) else "Not found"
            return show_error(request, 404, "not_found", title, error.message)
        if isinstance(error, Refusal):
            return show_error(request, 400, "refused", "That could not be done", error.message)
        return None


def _show_outage(request: HttpRequest) -> HttpResponse:
    message = (
        "The database cannot be reached, or its disk is full, so this may not have been saved. "
        "What was saved before is unharmed. Tell the server's operator, and try again."
    )
    return show_error(request, 503, "database_unavailable", "The database is not available", message)


def _address_advice() -> str:
    now = f"It is now {settings.PUBLIC_URL}." if settings.PUBLIC_URL else "It is not set."
    return f"The server's operator must set ADJUDICA_URL to the address that people use. {now}"


def bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    if isinstance(exception, DisallowedHost):
        return show_error(request, 400, "invalid", "This address is not the server's", _address_advice())
    return show_error(request, 400, "invalid", "That cannot be read", "The request is malformed or too large.")


def csrf_failure(request: HttpRequest, reason: str = "") -> HttpResponse:
    message = f"Go back, reload the page and try again; cookies must be allowed. If it persists: {_address_advice()}"
    return show_error(request, 403, "csrf", "The form has expired", message)


def forbidden(request: HttpRequest, exception: Exception) -> HttpResponse:
    return show_error(request, 403, "permission_denied", "Not allowed", str(exception) or "You may not open this page.")


def not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    return show_error(request, 404, "not_found", "Not found", "There is nothing at this address.")


def server_error(request: HttpRequest) -> HttpResponse:
    if isinstance(sys.exception(), OperationalError | InterfaceError):  # in middleware, before or after the view
        return _show_outage(request)
    message = "Nothing that was already saved is lost. Try again; the server's log has the details."
    return show_error(request, 500, "server_error", "Something went wrong", message)
