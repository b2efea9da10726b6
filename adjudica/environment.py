"""Turns the ADJUDICA_* variables into what the settings need."""

import os
import secrets
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from urllib.parse import SplitResult, urlsplit

import dj_database_url
from filelock import FileLock
from platformdirs import user_data_path

from annotation.errors import Refusal


def prepare_home() -> Path:
    home = Path(os.environ.get("ADJUDICA_HOME") or user_data_path("adjudica", appauthor=False)).expanduser().absolute()
    try:
        home.mkdir(mode=0o700, parents=True, exist_ok=True)
    except OSError as error:
        raise Refusal(f"Cannot use {home} as the data folder: {error.strerror}. Set ADJUDICA_HOME.") from error
    return home


def read_secret_key(home: Path) -> str:
    if key := os.environ.get("ADJUDICA_SECRET_KEY"):
        return key
    path = home / "secret-key"
    try:
        with FileLock(home / "secret-key.lock"):  # two first commands must end up with one key
            if not path.exists() or not path.stat().st_size:
                path.touch(mode=0o600)
                path.write_text(secrets.token_urlsafe(50))
            return path.read_text().strip()
    except OSError as error:
        raise Refusal(f"Cannot use {path}: {error.strerror}. Check the rights on ADJUDICA_HOME.") from error


def read_database(home: Path) -> dict[str, Any]:
    if url := os.environ.get("ADJUDICA_DATABASE_URL"):
        if not url.startswith(("postgres://", "postgresql://")):
            raise Refusal("ADJUDICA_DATABASE_URL must look like postgresql://USER:PASSWORD@HOST/NAME.")
        if not find_spec("psycopg"):
            raise Refusal('ADJUDICA_DATABASE_URL needs the `postgres` extra: pip install ".[postgres]".')
        try:
            database = dict(dj_database_url.parse(url, conn_max_age=600, conn_health_checks=True))
        except ValueError:
            raise Refusal("ADJUDICA_DATABASE_URL cannot be read. Percent-encode signs in its password.") from None
        return database | {"OPTIONS": {"connect_timeout": 10, **database.get("OPTIONS", {})}}  # type: ignore[dict-item]
    return {
        "ENGINE": "django.db.backends.sqlite3",
        "NAME": home / "adjudica.sqlite3",
        "CONN_MAX_AGE": None,
        "OPTIONS": {
            # A deferred transaction that starts to write fails at once instead of waiting its turn.
            "transaction_mode": "IMMEDIATE",
            "timeout": 60,
            # FULL: a label is on disk before it is acknowledged.
            # secure_delete: deleted text is overwritten, not left in free pages.
            "init_command": "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA secure_delete=ON; "
            "PRAGMA journal_size_limit=100000000",  # the log grows while a slow page reads, and must shrink again
        },
    }


def read_public_url() -> SplitResult | None:
    if not (text := os.environ.get("ADJUDICA_URL", "").strip()):
        return None
    url = urlsplit(text.rstrip("/"))
    if url.scheme not in ("http", "https") or not url.hostname:
        raise Refusal(f"ADJUDICA_URL is {text!r}. Give a whole address, such as https://example.org/adjudica.")
    return url


def read_broker() -> str:
    url = os.environ.get("ADJUDICA_BROKER_URL", "").strip()
    if url and not find_spec("celery"):
        raise Refusal('ADJUDICA_BROKER_URL needs the `celery` extra: pip install ".[celery]".')
    return url


def read_log_level() -> str:
    level = os.environ.get("ADJUDICA_LOG", "warning").upper()
    if level not in ("INFO", "WARNING"):
        raise Refusal(f"ADJUDICA_LOG is {level.lower()!r}. Choose info or warning.")
    return level
