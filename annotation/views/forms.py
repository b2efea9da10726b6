"""What every form page shares."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django import forms
from django.conf import settings
from django.core import signing
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.html import conditional_escape
from django.utils.safestring import SafeString

from annotation.errors import Conflict, Refusal

# For a new secret. The session or a notice would rest in the database or a cookie for weeks, if never read.
_COOKIE, _SECONDS = "adjudica_once", 60


def for_page(message: str) -> SafeString:
    """Forms and notices keep only a string, so a message takes its page's form on the way in."""
    return SafeString(conditional_escape(message))


def posted(request: HttpRequest, action: str | None = None) -> dict[str, Any]:
    """A form's arguments: bound only when this request posts it."""
    if request.method == "POST" and action in (None, request.POST.get("action")):
        return {"data": request.POST, "files": request.FILES}
    return {}


def name_subject(form: forms.BaseForm, subject: str) -> None:
    """Fills `{subject}` in the form's labels and help with what the study codes: "response" or "prompt"."""
    words = {"subject": subject, "Subject": subject.capitalize()}
    for field in form.fields.values():
        field.label, field.help_text = field.label and str(field.label).format(**words), field.help_text.format(**words)


class EditForm(forms.Form):
    """For changing what others can change too. `stamp` says which version the page showed."""

    stamp = forms.CharField(widget=forms.HiddenInput, required=False, empty_value=None)


@contextmanager
def refusals_on(form: forms.BaseForm) -> Iterator[None]:
    """Shows a refusal on the form, so that what was typed is kept."""
    try:
        yield
    except Refusal as refusal:
        if isinstance(refusal, Conflict):  # now they have seen it
            form.data = data = form.data.copy()  # type: ignore[attr-defined]
            data[form.add_prefix("stamp")] = refusal.stamp
        form.add_error(None, for_page(refusal.message))


def redirect_with_secret(request: HttpRequest, **secret: Any) -> HttpResponse:
    """Back to the same page, to show a new link or token once. `render_with_secret` adds `secret` to its context."""
    reply = redirect(request.path)
    reply.set_cookie(
        _COOKIE,
        signing.dumps(secret, salt=_salt(request)),
        max_age=_SECONDS,
        path=request.path,
        secure=settings.SESSION_COOKIE_SECURE,
        httponly=True,
        samesite="Strict",
    )
    return reply


def render_with_secret(request: HttpRequest, template: str, context: dict[str, Any]) -> HttpResponse:
    try:
        secret = signing.loads(request.COOKIES.get(_COOKIE, ""), salt=_salt(request), max_age=_SECONDS)
    except signing.BadSignature:
        return render(request, template, context)
    reply = render(request, template, context | secret)
    reply.delete_cookie(_COOKIE, path=request.path, samesite="Strict")
    return reply


def _salt(request: HttpRequest) -> str:
    """So that the next person at a shared computer is shown nothing."""
    return f"{_COOKIE} {request.session.session_key} {request.path}"
