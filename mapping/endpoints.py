"""The endpoints that leads may choose among. Only the operator says where text and keys go."""

import os
import re

from django.db import transaction

from annotation.errors import NotFound, Refusal, suggest
from annotation.studies import check_name
from mapping.client.requests import (
    OPENAI_URL,
    OPENAI_VARIABLE,
    Address,
    check_keyless,
    is_openai_redirected,
    parse_address,
)
from mapping.models import UNDER_WAY, BaseRun, Endpoint, Run, Schema

OPENAI = "OpenAI"


def list_endpoints() -> list[Endpoint]:
    """The stored ones, after OpenAI if this process has its key."""
    openai = Endpoint(name=OPENAI, url=OPENAI_URL, key_variable=OPENAI_VARIABLE)
    stored = list(Endpoint.objects.order_by("name"))
    return [openai, *stored] if has_key(openai) and not is_openai_redirected() else stored


def has_key(endpoint: Endpoint) -> bool:
    return bool(os.environ.get(endpoint.key_variable, "").strip())


def check_offered(run: BaseRun) -> None:
    address = run.owner.address  # mock responses have none
    if address.url and (address.url, run.key_variable) not in {(e.url, e.key_variable) for e in list_endpoints()}:
        raise Refusal(f"This server no longer offers the endpoint at {address.host}. Ask its operator to add it.")


@transaction.atomic
def add_endpoint(name: str, url: str, key_variable: str = "", schema: str = Schema.STRICT) -> Endpoint:
    check_name("new endpoint", name)
    if name.casefold() == OPENAI.casefold() or Endpoint.objects.filter(name__iexact=name).exists():
        raise Refusal(f"The name {name!r} is taken. Choose another, or remove that endpoint first.")
    address = parse_address(url)
    if key_variable:
        _check_variable(key_variable, address)
    elif address.is_openai:
        key_variable = OPENAI_VARIABLE
    return Endpoint.objects.create(name=name, url=address.url, key_variable=key_variable, schema=schema)


@transaction.atomic
def remove_endpoint(name: str) -> None:
    """Its labels stay, and the server's runs at it are paused."""
    stored = {endpoint.name: endpoint for endpoint in Endpoint.objects.all()}
    if not (endpoint := stored.get(name)):
        raise NotFound(f"There is no stored endpoint {name!r}. {suggest(name, stored)}")
    runs = Run.objects.filter(in_server=True, state__in=UNDER_WAY, mapper__endpoint=endpoint.url)
    runs.filter(key_variable=endpoint.key_variable).update(pause_asked=True)
    endpoint.delete()


def _check_variable(variable: str, address: Address) -> None:
    # People paste the key itself here, so this message does not repeat it.
    if not re.fullmatch(r"(?!.*[A-Z0-9]{20})[A-Z_][A-Z0-9_]{0,99}", variable):
        raise Refusal("Give the name of an environment variable, in capitals such as LAB_API_KEY, and not the key.")
    if variable.startswith("ADJUDICA_"):
        raise Refusal("Variables that start with ADJUDICA_ are this server's own settings. Name another.")
    if variable == OPENAI_VARIABLE and not address.is_openai:
        raise Refusal(f"{variable} goes to OpenAI only. Put this endpoint's key in a variable of its own.")
    for other in Endpoint.objects.filter(key_variable=variable):
        if (other.address.host, other.address.is_encrypted) != (address.host, address.is_encrypted):
            raise Refusal(
                f"{variable} holds the key of {other.name}. Put this endpoint's key in a variable of its own."
            )
    check_keyless(address, os.environ.get(variable, "").strip())
