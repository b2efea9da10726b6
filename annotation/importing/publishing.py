"""Makes an import appear all at once, or sweeps away one that never did."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress

from django.db import DatabaseError, IntegrityError, connection, models, transaction
from django.utils import timezone

from annotation.importing.plan import ImportPlan
from annotation.importing.rounds import finish_slots
from annotation.jobs.batches import BatchWriter
from annotation.models import Decision, Fill, Import, Item, Pick, Rater, Rating, Response, Round, Stratum, Study, User
from annotation.rounds.sampling import record_external_sample
from annotation.rounds.slots import lock_stages, stage_slots
from annotation.studies import changing, excluding_imports, log_event

_SWEPT_AT_ONCE = 2000


@contextmanager
def lock_imports(study: Study) -> Iterator[None]:
    """A study has one import, or one undoing, at a time."""
    with excluding_imports(study, f"Another import into {study.name} is running."):
        sweep_unfinished(study)
        yield


@contextmanager
def staging(record: Import) -> Iterator[None]:
    """Saves the record, for rows that stay hidden until it is published. If that fails, they are swept away."""
    with changing(record.study):
        record.save()
    try:
        yield
    except BaseException:
        with suppress(DatabaseError):  # what cannot be removed now stays hidden, and the next import sweeps it away
            sweep_unfinished(record.study)
        raise


@transaction.atomic
def publish_import(record: Import, plan: ImportPlan, by: User | None, detail: str) -> None:
    lock_stages(record.study)
    if plan.fills:
        _apply_fills(record, plan)
    finish_slots(plan)
    record.published_at = timezone.now()
    record.save(update_fields=["published_at"])
    if sample := plan.sample:
        record_external_sample(record, sample.name, [response.pk for response in sample.responses], sample.strata)
    stage_slots(record.study)
    log_event(record.study, by, "imported", detail)


def _apply_fills(record: Import, plan: ImportPlan) -> None:
    """Swaps each staged value with the stored one, inside the database, so that the fills can undo the import."""
    quote, fills = connection.ops.quote_name, Fill._meta.db_table
    last_staged = record.fills.latest("id").pk
    targets: set[tuple[type[models.Model], str]] = {(Item if f.item_id else Response, f.column) for f in plan.fills}
    with connection.cursor() as cursor:
        for model, column in targets:
            table, link = model._meta.db_table, f"{model._meta.model_name}_id"
            value = _cast_fill(model, column)
            staged = f'f.{link} = {table}.id AND f.source_id = %s AND f."column" = %s AND f.id <= %s'
            parameters = (record.pk, column, last_staged)
            cursor.execute(
                f'INSERT INTO {fills} (source_id, {link}, "column", value) '
                f'SELECT f.source_id, f.{link}, f."column", COALESCE(CAST({table}.{quote(column)} AS text), %s) '
                f"FROM {fills} f, {table} WHERE {staged}",
                ("", *parameters),
            )
            cursor.execute(f"UPDATE {table} SET {quote(column)} = {value} FROM {fills} f WHERE {staged}", parameters)
        cursor.execute(f"DELETE FROM {fills} WHERE source_id = %s AND id <= %s", [record.pk, last_staged])


def restore_fills(record: Import) -> None:
    """Puts back the values that a published import replaced."""
    with connection.cursor() as cursor:
        for model in (Item, Response):
            table, link = model._meta.db_table, f"{model._meta.model_name}_id"
            for column in list(record.fills.exclude(**{link: None}).values_list("column", flat=True).distinct()):
                cursor.execute(
                    f"UPDATE {table} SET {connection.ops.quote_name(column)} = {_cast_fill(model, column)} "
                    f"FROM {Fill._meta.db_table} f WHERE f.{link} = {table}.id "
                    'AND f.source_id = %s AND f."column" = %s',
                    [record.pk, column],
                )


def _cast_fill(model: type[models.Model], column: str) -> str:
    field = model._meta.get_field(column)
    value = "NULLIF(f.value, '')" if field.null else "f.value"
    return f"CAST({value} AS jsonb)" if isinstance(field, models.JSONField) and connection.vendor != "sqlite" else value


def sweep_unfinished(study: Study) -> None:
    """Call only with the study's import lock, or a running import would go too."""
    pacer = BatchWriter()
    for record in Import.objects.filter(study=study, published_at=None):
        drawn = [model.objects.filter(round__source=record) for model in (Pick, Stratum)]
        labels = [model.everything.filter(source=record) for model in (Decision, Rating, Round, Rater)]
        responses, items = (model.everything.filter(source=record) for model in (Response, Item))
        # A pair is later than its sides, and must go before them.
        for query in (record.fills.all(), *drawn, *labels, responses.order_by("-id"), items):
            # In SQL, because Django's delete loads every row to follow its cascades.
            some, parameters = query.values("id")[:_SWEPT_AT_ONCE].query.sql_with_params()
            while query.exists():
                try:
                    with pacer.transaction(), connection.cursor() as cursor:
                        cursor.execute(f"DELETE FROM {query.model._meta.db_table} WHERE id IN ({some})", parameters)
                except IntegrityError:
                    if query.model is not Response:
                        raise
                    # A mapper's call was under way when the import was undone, and has landed since.
                    Response.everything.filter(id__in=list(query.values_list("id", flat=True)[:900])).delete()
        record.delete()
