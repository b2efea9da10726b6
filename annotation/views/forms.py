"""What every form page shares."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from django import forms
from django.http import HttpRequest
from django.utils.html import conditional_escape
from django.utils.safestring import SafeString

from annotation.errors import Conflict, Refusal


def for_page(message: str) -> SafeString:
    """Forms and notices keep only a string, so a message takes its page's form on the way in."""
    return SafeString(conditional_escape(message))


def posted(request: HttpRequest, action: str | None = None) -> dict[str, Any]:
    """A form's arguments: bound only when this request posts it."""
    if request.method == "POST" and action in (None, request.POST.get("action")):
        return {"data": request.POST, "files": request.FILES}
    return {}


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
