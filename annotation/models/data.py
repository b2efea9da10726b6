import json
import secrets
from functools import cache
from typing import Any, ClassVar, Self, TypeVar

from django.db import models
from django.db.models import Q
from django.db.models.expressions import RawSQL
from django.utils import timezone

from annotation.matching import fold_name
from annotation.models.studies import Study

Row = TypeVar("Row", bound=models.Model)


class Import(models.Model):
    """One import. Its rows are written hidden, and all appear when `published_at` is set."""

    class Blinding(models.TextChoices):
        UNKNOWN = "unknown"
        BLIND = "blind"
        OPEN = "open"

    study = models.ForeignKey(Study, models.CASCADE, related_name="imports")
    files = models.JSONField(default=list)
    systems = models.JSONField(default=list, help_text="those that it named, for masking")
    summary = models.JSONField(default=dict)
    blinding = models.CharField(max_length=8, choices=Blinding, default=Blinding.UNKNOWN)
    actor = models.CharField(max_length=150, blank=True)
    created_at = models.DateTimeField(default=timezone.now)
    published_at = models.DateTimeField(null=True)


class Upload(models.Model):
    """Files that a lead is importing in the browser. They wait in the database, so any machine can read them."""

    class State(models.TextChoices):
        PREVIEWING = "previewing"
        READY = "ready"
        IMPORTING = "importing"
        DONE = "done"
        REFUSED = "refused"

    study = models.ForeignKey(Study, models.CASCADE, related_name="uploads")
    user = models.ForeignKey("annotation.User", models.PROTECT, related_name="+")
    names = models.JSONField(default=list)
    options = models.JSONField(default=dict)
    state = models.CharField(max_length=10, choices=State, default=State.PREVIEWING)
    progress = models.JSONField(default=dict)
    outcome = models.JSONField(default=dict, help_text="the latest preview, summary or refusal")
    updated_at = models.DateTimeField(default=timezone.now)


class Chunk(models.Model):
    upload = models.ForeignKey(Upload, models.CASCADE, related_name="chunks")
    file = models.PositiveIntegerField(help_text="a position in the upload's names")
    data = models.BinaryField()


class Hiding(models.Manager[Row]):
    """Leaves out a row whose column is among the ids that some SQL selects.

    Nearly every query starts here, so the filter is built once, and from SQL that the ORM need not compile.
    """

    hidden: ClassVar[tuple[tuple[str, str], ...]]

    def get_queryset(self) -> models.QuerySet[Row]:
        return _select_shown(self.model, self.hidden).all()


@cache
def _select_shown(model: type[models.Model], hidden: tuple[tuple[str, str], ...]) -> models.QuerySet[Any]:
    return models.QuerySet(model).filter(*(~Q((f"{column}__in", RawSQL(sql, []))) for column, sql in hidden))


class Published(Hiding[Row]):
    hidden = (("source", "SELECT id FROM annotation_import WHERE published_at IS NULL"),)


class Importable(models.Model):
    """`objects` leaves out the rows of an unfinished import; only the importer needs `everything`."""

    source = models.ForeignKey(Import, models.CASCADE, null=True, related_name="+")

    objects: ClassVar[Published[Self]] = Published()
    everything: ClassVar[models.Manager[Self]] = models.Manager()

    class Meta:
        abstract = True


class Item(Importable):
    study = models.ForeignKey(Study, models.CASCADE, related_name="items", db_index=False)
    key = models.TextField()
    case = models.TextField(blank=True, help_text="empty when the item is its own case")
    split = models.TextField(blank=True)
    gold = models.JSONField(default=list, help_text="the accepted codes of the scored field")
    attributes = models.JSONField(default=dict)
    turns = models.JSONField(default=list, help_text='the prompt, as [{"role": "user" or "assistant", "text": ...}]')
    rubric = models.JSONField(
        default=list, db_default=[], help_text='its own criteria, as [{"criterion": ..., "points": ..., "tags": [...]}]'
    )

    class Meta:
        constraints = [models.UniqueConstraint(fields=["study", "key"], name="one_item_a_key")]


def read_attribute(attributes: dict[str, Any], name: str) -> str:
    if (value := attributes.get(name)) is None and attributes:
        folded = fold_name(name)
        value = next((given for key, given in attributes.items() if fold_name(key) == folded), None)
    return "" if value is None else value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def new_handle() -> int:
    return secrets.randbits(63)


class Response(Importable):
    """Where a codebook codes prompts, each item has one response with no text, to carry its ratings.

    So does a pair. It refers to two responses of its item, condition and repeat, and its `system` is `name_pair`'s.
    """

    study = models.ForeignKey(Study, models.CASCADE, related_name="responses")
    item = models.ForeignKey(Item, models.CASCADE, related_name="responses", db_index=False)
    system = models.TextField()
    condition = models.TextField(blank=True)
    repeat = models.TextField(blank=True)
    handle = models.BigIntegerField(default=new_handle, db_index=True, help_text="random, as the id tells import order")
    failure = models.TextField(blank=True, help_text="why the system gave no answer; such a response is not rated")
    attributes = models.JSONField(default=dict)
    side_a = models.ForeignKey("self", models.CASCADE, null=True, related_name="+", db_index=False)
    side_b = models.ForeignKey("self", models.CASCADE, null=True, related_name="+", db_index=False)
    pair_gold = models.JSONField(null=True, help_text="the accepted verdicts, as an item may have several pairs")
    # Last, so that SQLite reads the other columns without it.
    text = models.TextField(blank=True, help_text="empty when only labels are known")

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["item", "system", "condition", "repeat"], name="one_response_a_key")
        ]
        indexes = [
            models.Index(fields=[side], condition=Q((f"{side}__isnull", False)), name=f"pair_by_{side}")
            for side in ("side_a", "side_b")
        ]


def select_subjects(study: Study) -> models.QuerySet[Response]:
    """The rows that are rated: in a study of pairs, the pairs and not their sides."""
    rows = Response.objects.filter(study=study)
    return rows.filter(side_a__isnull=False) if study.codebook.on_pairs else rows


class Fill(models.Model):
    """A blank in an earlier row that an import fills: applied on publishing, and kept so that it can be undone."""

    source = models.ForeignKey(Import, models.CASCADE, related_name="fills")
    item = models.ForeignKey(Item, models.CASCADE, null=True, related_name="+")
    response = models.ForeignKey(Response, models.CASCADE, null=True, related_name="+")
    column = models.CharField(max_length=16)
    value = models.TextField(help_text="as stored in that column: the new value before publishing, the old one after")
