"""The product as users run it: separate processes, with a data folder of their own."""

import atexit
import os
import re
import secrets
import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

ROOT = Path(__file__).parent.parent
POSTGRES = os.environ.get("ADJUDICA_TEST_DATABASE_URL")


def name_database(name):
    return urlsplit(POSTGRES)._replace(path=f"/{name}").geturl()


def create_database():
    """An empty PostgreSQL database, which is dropped when the tests end."""
    import psycopg

    def execute(sql):
        with psycopg.connect(POSTGRES, autocommit=True) as connection:
            connection.execute(sql)

    name = f"test_{secrets.token_hex(6)}"
    execute(f"CREATE DATABASE {name}")
    atexit.register(execute, f"DROP DATABASE IF EXISTS {name} WITH (FORCE)")
    return name_database(name)


class Product:
    def __init__(self, folder, root=ROOT, **environment):
        self.folder, self.root = Path(folder), root
        self.environment = {**os.environ, "ADJUDICA_HOME": str(self.folder / "home"), **environment}
        if POSTGRES and not {"ADJUDICA_DATABASE_URL", "ADJUDICA_HOME"} & set(environment):
            self.environment["ADJUDICA_DATABASE_URL"] = create_database()
            self.run("migrate")

    def command(self, *arguments):
        return [sys.executable, str(self.root / "manage.py"), *map(str, arguments)]

    def attempt(self, *arguments):
        return subprocess.run(
            self.command(*arguments), env=self.environment, cwd=self.folder, capture_output=True, text=True, timeout=300
        )

    def run(self, *arguments):
        result = self.attempt(*arguments)
        assert result.returncode == 0, result.stderr
        return result.stdout

    @contextmanager
    def serve(self, *arguments, stderr=None):
        """Yields the server's process, with `.url` and the `.link` that it printed."""
        command = self.command(*(arguments or ("serve",)), "--port", 0)
        with subprocess.Popen(
            command, env=self.environment, stdout=subprocess.PIPE, stderr=stderr, text=True
        ) as server:
            try:
                printed = ""
                while "/join/" not in printed and (line := server.stdout.readline()):
                    printed += line
                server.link = find_link(printed)
                server.url = server.link.partition("/join/")[0]
                yield server
            finally:
                server.terminate()


def find_link(text):
    return re.search(r"https?://\S+/join/\S+", text)[0]
