"""Making a server's words safe to store and show."""

import re
from functools import lru_cache

_UNSTORABLE = re.compile("[\0\ud800-\udfff]")
# OpenAI echoes a wrong key with only its middle starred out.
_STARRED_KEY = re.compile(r"\bsk-[\w-]{0,40}\*{3,}[\w-]*")
_HIDDEN = "[key]"


def scrub(text: str, key: str = "") -> str:
    """Hides the key, and replaces the characters that a database cannot hold."""
    if key:
        text = _STARRED_KEY.sub(_HIDDEN, _spellings(key).sub(_HIDDEN, text))
    return _UNSTORABLE.sub("\ufffd", text)


def shorten(text: str, limit: int = 400) -> str:
    """Scrub first: half a key would no longer be recognised."""
    line = " ".join(text.split())
    return line if len(line) <= limit else line[:limit] + "…"


@lru_cache(maxsize=8)
def _spellings(key: str) -> re.Pattern[str]:
    """The key as it is, or escaped for JSON, a URL or HTML."""
    pattern = "".join(
        rf"(?:\\{{0,3}}{re.escape(c)}|(?i:\\{{1,2}}u{ord(c):04x}|%{ord(c):02x}|&#x{ord(c):x};)|&#{ord(c)};)"
        for c in key
    )
    # Local servers take placeholders such as `x`, which must not be cut out of ordinary words.
    return re.compile(pattern if len(key) >= 8 else rf"(?<!\w){pattern}(?!\w)")
