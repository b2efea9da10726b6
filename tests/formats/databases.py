"""A whole database as a kept file, and its rows as they are stored, whatever the models say."""

import gzip
import re
import sqlite3
import subprocess
from contextlib import closing

SQLITE, DUMP = "adjudica.sqlite3.gz", "postgresql.sql.gz"


def keep_database(folder, run, url):
    """PostgreSQL's is plain SQL, less the comments and keys that only some versions of psql read."""
    if url:
        dump = subprocess.check_output(["pg_dump", "--no-owner", "--no-privileges", url])
        name, data = DUMP, re.sub(rb"(?m)^(--.*|\\(un)?restrict .*|SET transaction_timeout.*|)\n", b"", dump)
    else:
        run("backup", backup := folder / "backup")
        name, data = SQLITE, backup.read_bytes()
        backup.unlink()
    (folder / name).write_bytes(gzip.compress(data, mtime=0))


def unpack_database(folder, home, url=""):
    home.mkdir(exist_ok=True)
    data = gzip.decompress((folder / (DUMP if url else SQLITE)).read_bytes())
    if url:
        load = ["psql", "--no-psqlrc", "--single-transaction", "--set=ON_ERROR_STOP=1", "--file=-", url]
        subprocess.run(load, input=data, stdout=subprocess.DEVNULL, check=True)
    else:
        (home / "adjudica.sqlite3").write_bytes(data)


def read_tables(home, url=""):
    """Each table's rows, by their primary key, which is the first column."""
    if url:
        import psycopg

        database, listing = psycopg.connect(url), "SELECT tablename FROM pg_tables WHERE schemaname = 'public'"
    else:
        database = sqlite3.connect(home / "adjudica.sqlite3")
        listing = "SELECT name FROM sqlite_master WHERE type = 'table' AND name != 'sqlite_sequence'"
    with closing(database):
        tables = {}
        for (name,) in database.execute(listing).fetchall():
            rows = database.execute(f'SELECT * FROM "{name}"')
            columns = [column[0] for column in rows.description]
            tables[name] = {row[0]: dict(zip(columns, row, strict=True)) for row in rows}
        return tables
