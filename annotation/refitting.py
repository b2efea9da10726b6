"""Fits a study's slots and practice answers to a new version of its codebook."""

from django.db import connection
from django.db.models import DateTimeField, Exists, F, OuterRef, QuerySet, Value
from django.db.models.functions import Coalesce
from django.utils import timezone

from annotation.codebook import Codebook
from annotation.models import Assignment, Pick, Rating, Release, Round, Study
from annotation.storage.bulk import in_batches
from annotation.wholeness import is_current, is_whole


def select_undone(study: Study) -> QuerySet[Assignment]:
    """Done slots whose coder has no whole answer under `study.version`."""
    answered = _select_answers(study).filter(response=OuterRef("response"), rater=OuterRef("coder"))
    return _select_slots(study).filter(~Exists(answered), coder__isnull=False, expires_at=None)


def refit_slots(study: Study, outgoing: int) -> None:
    """A slot is done exactly when its coder's rating answers the present codebook. `outgoing` numbers the last one."""
    claims = {"round__study": study, "shown": None}
    Assignment.objects.filter(expires_at__isnull=False, **claims).update(shown=outgoing)
    Release.objects.filter(**claims).update(shown=outgoing)
    _free(select_undone(study), outgoing)
    _reseat(study, outgoing)


def _select_slots(study: Study) -> QuerySet[Assignment]:
    return Assignment.objects.filter(round__study=study).exclude(round__purpose=Round.Purpose.PRACTICE)


def _select_answers(study: Study) -> QuerySet[Rating]:
    return Rating.objects.filter(is_current(study), is_whole(study))


def _free(slots: QuerySet[Assignment], outgoing: int) -> None:
    """Each key lives on in a release, so that a late answer finds its response and the version that was shown."""
    ended = {
        "ended_shown": Coalesce(F("shown"), outgoing),
        "ended_cause": Value(Release.Cause.EXPIRED.value),  # any other would say that the coder had passed it up
        "ended_reason": Value(""),
        "ended_at": Value(timezone.now(), DateTimeField()),
    }
    rows = slots.exclude(key=None).annotate(**ended).values_list("round_id", "response_id", "coder_id", "key", *ended)
    select, parameters = rows.query.sql_with_params()
    columns = 'round_id, response_id, coder_id, "key", shown, cause, reason, "at"'
    with connection.cursor() as cursor:
        cursor.execute(f"INSERT INTO {Release._meta.db_table} ({columns}) {select}", parameters)
    slots.update(coder=None, key=None, expires_at=None, shown=None)


def _reseat(study: Study, outgoing: int) -> None:
    """A rating that counts again takes its coder's own held slot, else an open one, else one that another holds."""
    slots, answers = _select_slots(study), _select_answers(study).filter(round__isnull=False)
    own = answers.filter(response=OuterRef("response"), rater=OuterRef("coder"))
    slots.filter(Exists(own), expires_at__isnull=False).update(expires_at=None)
    seated = slots.filter(response=OuterRef("response"), coder=OuterRef("rater"))
    returned = answers.filter(~Exists(seated), rater__study=study)
    waiting: dict[int, list[int]] = {}
    for response, coder in returned.order_by("-id").values_list("response", "rater"):
        waiting.setdefault(response, []).append(coder)
    if not waiting:
        return
    spare = slots.exclude(coder__isnull=False, expires_at=None).order_by(F("expires_at").asc(nulls_first=True), "id")
    seats, taken = [], []
    for pk, response, holder in spare.values_list("id", "response", "coder"):
        if coders := waiting.get(response):
            seats.append((coders.pop(), pk))
            taken += [pk] if holder else []
    for batch in in_batches(taken, 900):
        _free(Assignment.objects.filter(id__in=batch), outgoing)
    with connection.cursor() as cursor:
        cursor.executemany(f"UPDATE {Assignment._meta.db_table} SET coder_id = %s WHERE id = %s", seats)


def trim_practice(study: Study, codebook: Codebook) -> list[Pick]:
    """The practice responses whose right answer names a label that is gone, each without it. Saves nothing."""
    outcomes, trimmed = {field.key: field.outcomes for field in codebook.fields}, []
    for pick in Pick.objects.filter(round__study=study, round__purpose=Round.Purpose.PRACTICE):
        answer = {key: code for key, code in (pick.answer or {}).items() if code in outcomes.get(key, ())}
        if answer != (pick.answer or {}):
            pick.answer = answer
            trimmed.append(pick)
    return trimmed
