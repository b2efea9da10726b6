"""Shows a new link or token once, after the redirect that follows its form."""

from typing import Any

from django.conf import settings
from django.core import signing
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

# Not the session or a message: those rest in the database or a cookie for weeks if the next page is never opened.
_COOKIE, _SECONDS = "adjudica_once", 60


def redirect_showing(request: HttpRequest, **shown: Any) -> HttpResponse:
    """Back to the same page, which gets `shown` in its context from `render_showing`."""
    reply = redirect(request.path)
    reply.set_cookie(
        _COOKIE,
        signing.dumps(shown, salt=_salt(request)),
        max_age=_SECONDS,
        path=request.path,
        secure=settings.SESSION_COOKIE_SECURE,
        httponly=True,
        samesite="Strict",
    )
    return reply


def render_showing(request: HttpRequest, template: str, context: dict[str, Any]) -> HttpResponse:
    try:
        shown = signing.loads(request.COOKIES.get(_COOKIE, ""), salt=_salt(request), max_age=_SECONDS)
    except signing.BadSignature:
        return render(request, template, context)
    reply = render(request, template, context | shown)
    reply.delete_cookie(_COOKIE, path=request.path, samesite="Strict")
    return reply


def _salt(request: HttpRequest) -> str:
    """So that the next person at a shared computer is shown nothing."""
    return f"{_COOKIE} {request.session.session_key} {request.path}"
