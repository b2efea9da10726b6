"""The built-in web server."""

import ctypes
import gc
import platform
import signal
import sys
import time
from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Callable
from typing import Any

from django.conf import settings
from django.core.wsgi import get_wsgi_application
from django.db import connection
from django.urls import get_resolver
from waitress.server import create_server

from adjudica.dispatcher import Dispatcher
from adjudica.logs import log_thread_crashes
from annotation.accounts.credentials import DEFAULT_PORT, remember_address
from annotation.errors import Refusal
from annotation.jobs.background import working_in_background
from annotation.storage.scratch import sweep_scratch

_EVERY_INTERFACE = ("0.0.0.0", "::")
_Application = Callable[..., Any]
_HEAVY_SECONDS = 0.1
_M_ARENA_MAX = -8


def add_port(parser: ArgumentParser) -> None:
    def port(text: str) -> int:
        if not text.isdecimal() or int(text) > 65535:
            raise ArgumentTypeError(f"{text!r} is not a port from 0 to 65535")
        return int(text)

    parser.add_argument("--port", type=port, default=DEFAULT_PORT, help=f"default {DEFAULT_PORT}; 0 takes a free one")


def serve(host: str, port: int, ready: Callable[[str], None]) -> None:
    """Calls `ready` with the address once it listens, then serves until it is stopped."""
    try:
        server = create_server(
            limit_memory(get_wsgi_application()),
            host="127.0.0.1" if host == "localhost" else host,
            port=port,
            _dispatcher=Dispatcher(),
            channel_request_lookahead=1,  # so that it notices when someone stops waiting
            # Each browser keeps up to six open, and at the limit (100 by default) newcomers wait for one to time out.
            connection_limit=500,
            asyncore_use_poll=True,
            recv_bytes=1 << 18,  # each read waits for the GIL, so small ones make an upload to a busy server crawl
            ident="Adjudica",
            url_prefix=settings.FORCE_SCRIPT_NAME or "",
            url_scheme="https" if settings.SESSION_COOKIE_SECURE else "http",
        )
    except (OSError, ValueError) as error:
        raise Refusal(f"Cannot listen on {host}:{port} ({error}). Choose another --port or --host.") from error
    name = "127.0.0.1" if host in _EVERY_INTERFACE else f"[{host}]" if ":" in host else host
    settings.ALLOWED_HOSTS.append(name)
    address = f"http://{name}:{getattr(server, 'effective_port', port)}"
    remember_address(address)
    ready(settings.PUBLIC_URL or address)
    sys.stdout.flush()
    connection.close()
    sweep_scratch()
    log_thread_crashes()
    _share_fairly()
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # waitress finishes its requests on Ctrl-C
    with working_in_background():
        server.run()


def _share_fairly() -> None:
    """Keeps saves quick while an import or a mapper runs in the same process."""
    # Each call to the database gives up the GIL, and would wait 5 ms to get it back from a thread that computes.
    sys.setswitchinterval(0.0005)
    if connection.vendor == "sqlite":
        connection.settings_dict["ENGINE"] = "adjudica.queued_sqlite"  # for every thread that starts from now on


def limit_memory(application: _Application) -> _Application:
    """A page of figures needs tens of megabytes for a moment, and must give them back. Call it before any thread."""
    glibc = ctypes.CDLL(None) if sys.platform == "linux" and platform.libc_ver()[0] == "glibc" else None
    if glibc:
        glibc.mallopt(_M_ARENA_MAX, 1)  # or each thread keeps a heap as large as its largest page
    _ = get_resolver().url_patterns  # loads every view
    gc.collect()
    gc.freeze()  # what is loaded by now stays, so later collections need not walk it

    def answer(*request: Any) -> Any:
        started = time.thread_time()
        reply = application(*request)
        if time.thread_time() - started > _HEAVY_SECONDS:
            gc.collect()  # a rendered template's context is a cycle, and holds the study's arrays
            if connection.vendor == "sqlite" and connection.connection:
                connection.connection.execute("PRAGMA shrink_memory")
            if glibc:
                glibc.malloc_trim(0)
        return reply

    return answer
