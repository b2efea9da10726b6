"""A request: where it goes, which key goes with it, and its body, which holds only what the user configured."""

import ipaddress
import json
import os
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any
from urllib.parse import urlsplit

from annotation.errors import Refusal
from annotation.messages import Message, Option

Body = dict[str, Any]
Messages = list[dict[str, str]]

OPENAI_URL, OPENAI_VARIABLE = "https://api.openai.com/v1", "OPENAI_API_KEY"
BASE_URL = Option("--base-url", "the endpoint's address")
UNENCRYPTED = "That address is not HTTPS, so the text and any key travel unencrypted."
_AZURE_DOMAINS = (".openai.azure.com", ".services.ai.azure.com", ".cognitiveservices.azure.com")
_DEFAULT_PORTS = {"http": 80, "https": 443}
_PLAIN_NAME = re.compile(r"[A-Z_]+[A-Z_0-9]{0,12}")
_RESERVED = ("model", "messages", "response_format", "stream", "n")
_CREDENTIAL = re.compile(r"api_?key|authorization|password|secret|headers$|^(access_|auth_)?token$|^key$", re.I)
# Some gateways take an address from the body, and would send their own key to it.
_ADDRESS = re.compile(r"api_?base|(url|uri|endpoint|host)$", re.I)


@dataclass(frozen=True)
class Address:
    url: str

    @property
    def host(self) -> str:
        return urlsplit(self.url).netloc

    @property
    def is_openai(self) -> bool:
        return self.is_encrypted and re.fullmatch(r"([a-z]+\.)?api\.openai\.com", self.host) is not None

    @property
    def is_azure(self) -> bool:
        return self.host.endswith(_AZURE_DOMAINS)

    @property
    def is_encrypted(self) -> bool:
        return self.url.startswith("https://")

    @property
    def is_exposed(self) -> bool:
        """Whether others on the network could read what is sent."""
        return not self.is_encrypted and not self.is_local

    @property
    def is_local(self) -> bool:
        name = urlsplit(self.url).hostname or ""
        try:
            return ipaddress.ip_address(name).is_loopback
        except ValueError:
            return name == "localhost"


def is_openai_redirected() -> bool:
    """Whether OPENAI_BASE_URL names another server, so that OPENAI_API_KEY is that server's key."""
    return os.environ.get("OPENAI_BASE_URL", "").rstrip("/") not in ("", OPENAI_URL)


def parse_address(url: str | None) -> Address:
    """One spelling for each address. No message repeats it, because it may hold a secret."""
    if url is None:
        if is_openai_redirected():
            raise Refusal(
                "OPENAI_BASE_URL is set, but Adjudica does not follow it and would send the text to OpenAI. "
                "Name the endpoint with --base-url."
            )
        return Address(OPENAI_URL)
    if any(mark in url for mark in "@?#"):
        raise Refusal(
            "The base URL cannot hold a user name, password, query or fragment, because it is stored and shown. "
            "Put the key in an environment variable and name that ",
            Option("with --api-key-env.", "as the key's variable."),
        )
    try:
        parts = urlsplit(url.strip())
        default_port, name = _DEFAULT_PORTS[parts.scheme], (parts.hostname or "").encode("idna").decode()
        port = "" if parts.port in (None, default_port) else f":{parts.port}"
        if not re.fullmatch(r"[\w.:-]+", name) or not re.fullmatch(r"[!-~]*", parts.path):
            raise ValueError
    except (KeyError, ValueError):
        raise Refusal("The base URL is not a web address. Write it like http://127.0.0.1:8080/v1.") from None
    path = parts.path.rstrip("/").removesuffix("/chat/completions")
    return Address(f"{parts.scheme}://{f'[{name}]' if ':' in name else name}{port}{path}")


def pick_key(address: Address, variable: str = "") -> str:
    """The key in the named variable. With none named, OpenAI gets OPENAI_API_KEY and anyone else gets nothing."""
    if not variable and not address.is_openai:
        return ""
    variable = variable or OPENAI_VARIABLE
    # People paste the key itself where its variable's name belongs.
    unnamed = Option("named by --api-key-env", "for this endpoint")
    shown = Message("The environment variable ", variable if _PLAIN_NAME.fullmatch(variable) else unnamed)
    if not (key := os.environ.get(variable, "").strip()):
        raise Refusal(shown, f" is not set. Put the key for {address.host} in it.")
    if not re.fullmatch(r"[!-~]+", key):
        raise Refusal(shown, " holds a space or a character that no key has. Set it again.")
    check_keyless(address, key)
    return key


def check_keyless(address: Address, key: str) -> None:
    if len(key) >= 16 and key in address.url:
        raise Refusal("The base URL holds the key, and it would be stored and shown. Take the key out of it.")


def parse_parameters(pairs: Iterable[str]) -> dict[str, Any]:
    """Reads `KEY=JSON` pairs."""
    parameters: dict[str, Any] = {}
    for pair in pairs:
        name, equals, text = pair.partition("=")
        if not equals or not re.fullmatch(r"[A-Za-z_]\w*", name):
            raise Refusal("Write each parameter as KEY=JSON, such as temperature=0.")
        if name in _RESERVED or _ADDRESS.search(name):
            raise Refusal(f"Adjudica decides {name!r} itself. Leave that parameter out.")
        if _CREDENTIAL.search(name):
            remedy = Option("Give a key with --api-key-env.", "Only the server's operator can give a key.")
            raise Refusal(f"Parameters are stored, so {name!r} cannot be one. ", remedy)
        if name in parameters:
            raise Refusal(f"The parameter {name!r} is given twice. Keep one.")
        try:
            parameters[name] = json.loads(text)
            if b"\\u0000" in json.dumps(parameters[name], allow_nan=False, ensure_ascii=False).encode():
                raise ValueError
        except ValueError:
            raise Refusal(
                f"The value of {name!r} is not JSON. Text needs double quotes, as in 'reasoning_effort=\"low\"'."
            ) from None
    return parameters


def build_body(address: Address, model: str, messages: Messages, parameters: Mapping[str, Any]) -> Body:
    # Some other servers reject `store`.
    privacy = {"store": False} if address.is_openai or address.is_azure else {}
    return {"model": model, "messages": messages, **privacy, **parameters}


def write_body(body: Body) -> str:
    """As the SDK puts it on the wire."""
    return json.dumps(body, ensure_ascii=False, separators=(",", ":"))


def count_characters(body: Body) -> int:
    return sum(len(message["content"]) for message in body["messages"])
