"""The OpenAI SDK, set up so that text and keys go only where they were sent. It is slow to load: import it late."""

import asyncio
import ssl
from functools import partial
from typing import Any

import httpx2
import openai

from annotation.messages import Message, Option
from mapping.client.faults import Fault, FaultKind
from mapping.client.replies import Completion, read_completion
from mapping.client.requests import BASE_URL, Address, Body

ERRORS = (openai.APIStatusError, openai.APIConnectionError, httpx2.RequestError)
CONNECT_SECONDS = 10
_PLAIN_HEADERS = {"host", "accept", "accept-encoding", "connection", "content-length", "content-type", "user-agent"}
_SDK_READS_BACK = {"x-stainless-raw-response"}


class ChatClient:
    """Makes one attempt at a call."""

    def __init__(self, address: Address, key: str, timeout: float) -> None:
        async def limit_headers(request: httpx2.Request) -> None:
            _limit_headers(address, key, request)

        http = openai.DefaultAsyncHttpxClient(event_hooks={"request": [limit_headers]}, **_route(address))
        self._sdk, self._timeout = openai.AsyncOpenAI(http_client=http, **_settings(address, key, None)), timeout

    async def send(self, body: Body) -> Completion:
        rest = {name: value for name, value in body.items() if name not in ("model", "messages")}
        try:
            # The SDK's timeout is for each read, so a trickling reply would outlive it.
            async with asyncio.timeout(self._timeout):
                reply = await self._sdk.chat.completions.with_raw_response.create(
                    model=body["model"], messages=body["messages"], extra_body=rest
                )
        except TimeoutError:
            remedy = Message("Raise ", Option("--timeout", "the time to wait for a reply"), ".")
            fault = Fault(FaultKind.TRANSIENT, f"No whole reply came in {self._timeout:g} seconds.", remedy)
            return Completion().failed_by(fault, billed=True)
        except (openai.APIStatusError, openai.APIConnectionError) as error:
            return read_error(error)
        return read_completion(_decode(reply.content), reply.status_code, reply.headers)

    async def close(self) -> None:
        await self._sdk.close()


def open_blocking(address: Address, key: str, timeout: float) -> openai.OpenAI:
    limit_headers = partial(_limit_headers, address, key)
    http = openai.DefaultHttpxClient(event_hooks={"request": [limit_headers]}, **_route(address))
    return openai.OpenAI(http_client=http, **_settings(address, key, timeout))


def read_error(error: Exception) -> Completion:
    if isinstance(error, openai.APIStatusError):
        return read_completion(_decode(error.response.content), error.status_code, error.response.headers)
    cause = error.__cause__ or error
    unreachable = isinstance(cause, httpx2.ConnectError | httpx2.ConnectTimeout | httpx2.ProxyError)
    fault = Fault(
        FaultKind.UNREACHABLE if unreachable else FaultKind.TRANSIENT,
        f"The connection failed: {str(cause) or type(cause).__name__}",
        Message("Check ", BASE_URL, ", and that the server is running."),
    )
    return Completion().failed_by(fault, billed=not unreachable)


def _settings(address: Address, key: str, timeout: float | None) -> dict[str, Any]:
    return {
        "base_url": address.url,
        "api_key": key or "none",  # given no key, the SDK would take OPENAI_API_KEY
        "max_retries": 0,
        "timeout": httpx2.Timeout(timeout, connect=CONNECT_SECONDS),
    }


def _route(address: Address) -> dict[str, Any]:
    """A redirect must not take the text elsewhere, and a proxy must not read a local server's."""
    if address.is_local and not address.is_encrypted:  # it needs no certificates, which are slow to load
        return {"follow_redirects": False, "trust_env": False, "verify": ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)}
    return {"follow_redirects": False}


def _limit_headers(address: Address, key: str, request: httpx2.Request) -> None:
    """The SDK adds an organisation, a project and custom headers from the environment, which are OpenAI's."""
    if address.is_openai:
        return
    for name in set(request.headers) - _PLAIN_HEADERS - _SDK_READS_BACK:
        del request.headers[name]
    if key:
        request.headers["Authorization"] = f"Bearer {key}"


def _decode(content: bytes) -> str:
    return content.decode("utf-8-sig", "replace")
