"""Shorthand for the table tests."""

from annotation.tables import read_table

EXPECTED = {"item", "id", "prompt", "response", "label", "model", "gold"}


def save(folder, content, name="x.csv"):
    path = folder / name
    path.write_bytes(content if isinstance(content, bytes) else content.encode())
    return path


def load(path, **options):
    """The header and the rows as one list, and the notices as one string."""
    table = read_table(path, **options)
    rows = [table.columns, *(cells for _, cells in table.rows())]
    kept = [index for index, name in enumerate(table.columns) if name not in table.counters]
    return [[row[index] for index in kept] for row in rows], "\n".join(table.notices)
