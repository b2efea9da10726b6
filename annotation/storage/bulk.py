"""Reads and writes that skip the ORM's query building or its model instances, which cost ten times what SQL does."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import islice
from typing import Any, TypeVar

from django.db import DatabaseError, connection, models
from django.db.models.deletion import get_candidate_relations_to_delete

T = TypeVar("T")
M = TypeVar("M", bound=models.Model)
_MANY_ROWS = 1000
_BULK = {"cache_size": -64_000, "wal_autocheckpoint": 16_000}  # 64 MB each


def read_row(model: type[M], condition: str, parameters: Sequence[Any], *, lock: bool = False) -> M | None:
    """The row that meets a condition in SQL, even if the model's default manager hides it."""
    locked = " FOR UPDATE" if lock and connection.features.has_select_for_update else ""
    sql = f"SELECT * FROM {model._meta.db_table} WHERE {condition}{locked}"
    return next(iter(model._base_manager.raw(sql, parameters)), None)


def read_values(sql: str, parameters: Sequence[Any]) -> list[tuple[Any, ...]]:
    """Rows as the driver gives them, with JSON still text."""
    with connection.cursor() as cursor:
        cursor.execute(sql, parameters)
        return list(cursor.fetchall())


def has_row(sql: str, parameters: Sequence[Any]) -> bool:
    return bool(read_values(f"{sql} LIMIT 1", parameters))


def in_batches(values: Iterable[T], size: int) -> Iterator[list[T]]:
    iterator = iter(values)
    while batch := list(islice(iterator, size)):
        yield batch


def insert_rows(model: type[models.Model], columns: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Values go in as given: JSON as text, times through `connection.ops.adapt_datetimefield_value`."""
    quote = connection.ops.quote_name
    target = f"{quote(model._meta.db_table)} ({', '.join(map(quote, columns))})"
    with connection.cursor() as cursor:
        if connection.vendor == "sqlite":
            cursor.executemany(f"INSERT INTO {target} VALUES ({', '.join(['%s'] * len(columns))})", rows)  # type: ignore[arg-type]
            return
        with connection.wrap_database_errors, cursor.cursor.copy(f"COPY {target} FROM STDIN") as copy:
            for row in rows:
                copy.write_row(row)


def note_growth(model: type[models.Model], added: int) -> None:
    """PostgreSQL plans by a table's last statistics, in which a new study or round seems to have no rows."""
    if connection.vendor == "postgresql" and added >= _MANY_ROWS:
        with connection.cursor() as cursor:
            cursor.execute(f"ANALYZE (SKIP_LOCKED) {model._meta.db_table}")


def raw_batches(query: "models.QuerySet[Any, Any]", size: int = 20_000) -> Iterator[list[Any]]:
    """A `values_list` query's rows as the driver gives them, with JSON still text."""
    sql, parameters = query.query.sql_with_params()
    with connection.chunked_cursor() as cursor:
        cursor.execute(sql, parameters)
        while rows := cursor.fetchmany(size):
            yield rows


def delete_with_dependants(rows: "models.QuerySet[Any]") -> None:
    """In SQL, because Django's own delete first loads every row. Call it inside a transaction."""
    if not rows.exists():
        return
    for relation in get_candidate_relations_to_delete(rows.model._meta):
        dependants = relation.related_model._base_manager  # type: ignore[union-attr]
        delete_with_dependants(dependants.filter(**{f"{relation.field.name}__in": rows.values("pk")}))  # type: ignore[attr-defined]
    sql, parameters = rows.values("pk").query.sql_with_params()
    with connection.cursor() as cursor:
        cursor.execute(f"DELETE FROM {rows.model._meta.db_table} WHERE id IN ({sql})", parameters)


def among(ids: Sequence[int]) -> models.Q:
    """For distinct ids in rising order. An unbroken run is a range, which spares the ORM checking each one."""
    unbroken = ids and ids[-1] - ids[0] + 1 == len(ids)
    return models.Q(id__range=(ids[0], ids[-1])) if unbroken else models.Q(id__in=ids)


@contextmanager
def writing_in_bulk() -> Iterator[None]:
    """Rows land all over an index. With SQLite's defaults, a large one is read and written again for each batch."""
    if connection.vendor != "sqlite":
        yield
        return
    with connection.cursor() as cursor:
        usual = {name: cursor.execute(f"PRAGMA {name}").fetchone()[0] for name in _BULK}
    _set_pragmas(_BULK)
    try:
        yield
    finally:
        with suppress(DatabaseError):  # a failed transaction takes no statement
            _set_pragmas(usual)


def _set_pragmas(values: dict[str, int]) -> None:
    with connection.cursor() as cursor:
        for name, value in values.items():
            cursor.execute(f"PRAGMA {name} = {value}")
