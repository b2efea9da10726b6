import re

from django import forms
from django.contrib import messages
from django.contrib.auth.decorators import login_required
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache

from annotation.access import signed_in_user
from annotation.views.forms import posted, refusals_on
from mapping.endpoints import add_endpoint, has_key, list_endpoints, remove_endpoint
from mapping.models import Schema

# A key may have been pasted into these, and must not come back in the page. Only short, plain words are repeated.
_KEYLESS = {
    "url": r"https?://[a-z0-9.-]+(:[0-9]+)?(/[a-z]{0,12}[0-9]?){0,4}",
    "key_variable": r"[A-Z]{1,12}[0-9]?(_[A-Z]{1,12}[0-9]?){1,5}",
}


class EndpointForm(forms.Form):
    name = forms.CharField(max_length=64, help_text="What leads will see.")
    url = forms.CharField(
        label="Base URL",
        max_length=500,
        help_text="Such as http://127.0.0.1:8080/v1",
        widget=forms.TextInput(
            {"pattern": r"\s*[Hh][Tt]{2}[Pp][Ss]?://[^@?#]+", "title": "A web address, with no key or query in it."}
        ),
    )
    key_variable = forms.CharField(
        label="Key’s variable",
        required=False,
        help_text="The name of the server’s environment variable that holds the key, never the key. Empty for no key.",
        widget=forms.TextInput({"pattern": r"\s*[A-Z_][A-Z0-9_]*\s*", "title": "A name in capitals, and not the key."}),
    )
    schema = forms.ChoiceField(label="How it takes a schema", choices=Schema.choices)


@never_cache
@login_required
def manage_endpoints(request: HttpRequest) -> HttpResponse:
    if not signed_in_user(request).is_operator:
        raise PermissionDenied("Only the server's operator may manage its endpoints.")
    if request.POST.get("action") == "remove":
        remove_endpoint(request.POST.get("name", ""))
        messages.success(request, "The endpoint is removed. Its labels stay.")
        return redirect("endpoints")
    form = EndpointForm(**posted(request, "add"))
    if form.is_valid():
        with refusals_on(form):
            messages.success(request, f"Leads can now choose {add_endpoint(**form.cleaned_data).name}.")
            return redirect("endpoints")
    if form.is_bound:
        form.data = {name: text for name, text in request.POST.items() if _is_keyless(name, str(text))}
    endpoints = [(endpoint, has_key(endpoint)) for endpoint in list_endpoints()]
    return render(request, "mappers/endpoints.html", {"form": form, "endpoints": endpoints})


def _is_keyless(name: str, text: str) -> bool:
    return name not in _KEYLESS or re.fullmatch(_KEYLESS[name], text) is not None
