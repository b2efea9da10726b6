"""The product's settings, in a data folder that is thrown away. ADJUDICA_TEST_DATABASE_URL picks PostgreSQL."""

import atexit
import os
import shutil
import tempfile

os.environ["ADJUDICA_HOME"] = tempfile.mkdtemp(prefix="adjudica-tests-")
atexit.register(shutil.rmtree, os.environ["ADJUDICA_HOME"], ignore_errors=True)
for _name in ("ADJUDICA_URL", "ADJUDICA_DATABASE_URL", "ADJUDICA_BROKER_URL", "OPENAI_API_KEY"):
    os.environ.pop(_name, None)
os.environ["OPENBLAS_NUM_THREADS"] = os.environ["OMP_NUM_THREADS"] = "1"  # each core has a test process already
if _postgres := os.environ.get("ADJUDICA_TEST_DATABASE_URL"):
    os.environ["ADJUDICA_DATABASE_URL"] = _postgres

from adjudica.settings import *  # noqa: E402, F403
from adjudica.settings import DATABASES, HOME  # noqa: E402

# A file, not memory, so that threads and child processes share it as they do in real use.
DATABASES["default"]["TEST"] = {"NAME": f"test_{os.getpid()}" if _postgres else str(HOME / "adjudica.sqlite3")}
DATABASES["default"]["CONN_MAX_AGE"] = 0
if not _postgres:  # tests kill processes, never the machine; child processes keep the real setting
    DATABASES["default"]["OPTIONS"]["init_command"] += "; PRAGMA synchronous=OFF"
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
