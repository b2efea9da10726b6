"""How much each coder has coded, and how much of it came too fast for the text to have been read."""

from typing import Any

from django.db.models import Count, Exists, F, Func, IntegerField, OuterRef, QuerySet, Value
from django.db.models.functions import Length

from annotation.models import Rater, Rating, Standing, Study
from annotation.wholeness import is_whole

CHARACTERS_A_SECOND = 100  # about 1,000 words a minute, four times the usual speed of reading
HASTE_RULE = (
    "An answer is too fast if it came sooner than the text shown could be read "
    f"at {CHARACTERS_A_SECOND} characters a second (about 1,000 words a minute); "
    "revised, imported and offline answers are not judged."
)


class _PromptLength(Func):
    """Of the turns' texts. The stored JSON is up to six times as long, since it escapes what is not ASCII."""

    template = "(SELECT COALESCE(SUM(LENGTH(JSON_EXTRACT(value, '$.text'))), 0) FROM JSON_EACH(%(expressions)s))"
    output_field = IntegerField()

    def as_postgresql(self, compiler: Any, connection: Any) -> Any:
        template = "(SELECT COALESCE(SUM(LENGTH(value ->> 'text')), 0) FROM JSONB_ARRAY_ELEMENTS(%(expressions)s))"
        return self.as_sql(compiler, connection, template=template)


def count_coded(study: Study) -> dict[int, int]:
    """By rater id: the responses whose latest independent rating counts under the present codebook."""
    later = _other_ratings().filter(standing=Standing.INDEPENDENT, id__gt=OuterRef("id"))
    return _count_by_coder(_counted(study).filter(~Exists(later)))


def count_hasty(study: Study) -> dict[int, int]:
    """By rater id: how many of those break `HASTE_RULE`. A coder with none is left out. One query."""
    response = Value(0) if study.codebook.subject == "prompt" else Length("response__text")
    timed = _counted(study).filter(source=None, seconds__isnull=False).filter(~Exists(_other_ratings()))
    unread = _PromptLength("response__item__turns") + response - F("seconds") * float(CHARACTERS_A_SECOND)
    return _count_by_coder(timed.alias(unread=unread).filter(unread__gt=0))


def _counted(study: Study) -> QuerySet[Rating]:
    coders = Rater.everything.filter(study=study, kind=Rater.Kind.CODER)
    ratings = Rating.objects.filter(is_whole(study), rater__in=coders, standing=Standing.INDEPENDENT)
    return ratings.exclude(values={})  # a withdrawal


def _other_ratings() -> QuerySet[Rating]:
    return Rating.objects.filter(response=OuterRef("response"), rater=OuterRef("rater")).exclude(id=OuterRef("id"))


def _count_by_coder(ratings: QuerySet[Rating]) -> dict[int, int]:
    return dict(ratings.values_list("rater").annotate(Count("id")))
