"""Where the templates and fixtures are. No Django."""

from pathlib import Path

_package = Path(__file__).resolve().parent
# A wheel holds these folders inside the package, a checkout beside it.
_root = _package if (_package / "templates").is_dir() else _package.parent

TEMPLATES = _root / "templates"
FIXTURES = _root / "fixtures"
