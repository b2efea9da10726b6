from typing import ClassVar, Self

from django.db import models
from django.db.models import Q
from django.utils import timezone

from annotation.models.data import Hiding, Importable, Published, Response, Row, new_handle
from annotation.models.labels import Rater
from annotation.models.studies import CodebookVersion, Study


class Drawing(models.Model):
    """A draw that is being written. The rows that carry its id all appear when it is deleted."""

    id = models.BigIntegerField(primary_key=True, default=new_handle, help_text="random, so that none is used twice")
    study = models.ForeignKey(Study, models.CASCADE, related_name="+")


class Finished(Hiding[Row]):
    hidden = (("drawing", "SELECT id FROM annotation_drawing"),)


class Drawable(models.Model):
    """`objects` leaves out the rows of an unfinished draw."""

    drawing = models.BigIntegerField(null=True)

    objects: ClassVar[Finished[Self]] = Finished()
    everything: ClassVar[models.Manager[Self]] = models.Manager()

    class Meta:
        abstract = True


class WholeRounds(Hiding["Round"]):
    hidden = Published.hidden + Finished.hidden


class Round(Importable, Drawable):
    class Purpose(models.TextChoices):
        RANDOM = "random"
        TARGETED = "targeted"
        PRACTICE = "practice"

    class Rule(models.TextChoices):
        UNANIMITY = "unanimity"
        MAJORITY = "majority"

    study = models.ForeignKey(Study, models.CASCADE, related_name="rounds")
    name = models.CharField(max_length=64)
    purpose = models.CharField(max_length=8, choices=Purpose, default=Purpose.RANDOM)
    coders = models.PositiveSmallIntegerField(default=2)
    rule = models.CharField(max_length=9, choices=Rule, default=Rule.UNANIMITY)
    draws = models.JSONField(default=list, help_text="what was asked for at each draw, with its seed")
    tuning = models.BooleanField(default=False, help_text="its labels were used to improve a mapper")
    pass_mark = models.FloatField(null=True)
    overlap = models.FloatField(null=True, help_text="only this random share gets `coders` ratings; the rest get one")
    confirm = models.FloatField(null=True, help_text="as `overlap`, but also wherever a coder differs from the mapper")
    created_at = models.DateTimeField(default=timezone.now)

    objects: ClassVar[WholeRounds] = WholeRounds()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["study", "name"], name="one_round_a_name")]

    @property
    def share(self) -> float | None:
        """The share that each draw marks at random, if any."""
        return self.confirm or self.overlap

    @property
    def mapper(self) -> str:
        """The version that a confirm round checks, such as `gpt@2`."""
        return str(self.draws[0]["mapper"]) if self.confirm and self.draws else ""


class Stratum(models.Model):
    """The responses that one draw chose among with equal chance, as they were at the time."""

    round = models.ForeignKey(Round, models.CASCADE, related_name="strata")
    draw = models.PositiveIntegerField()
    name = models.TextField()
    size = models.PositiveIntegerField()
    drawn = models.PositiveIntegerField()
    frame = models.BinaryField(help_text="the responses' ids; see annotation.rounds.frames")

    @property
    def title(self) -> str:
        """A draw without strata has one name in every study, though some code prompts."""
        return f"all {self.round.study.codebook.subject}s" if self.name == "all responses" else self.name


class Pick(Drawable):
    """A response that a round drew."""

    round = models.ForeignKey(Round, models.CASCADE, related_name="picks", db_index=False)
    response = models.ForeignKey(Response, models.CASCADE, related_name="picks")
    answer = models.JSONField(null=True, help_text="practice only: the right code by field key")
    reason = models.TextField(blank=True)
    marked = models.BooleanField(db_default=False, help_text="in the round's random share")
    chance = models.FloatField(null=True, help_text="of being marked")
    # A copy, so that running the mapper again or undoing its import cannot change the design.
    mapped = models.JSONField(null=True, help_text="confirm only: the mapper's code by field key, when it was drawn")
    mapped_under = models.ForeignKey(CodebookVersion, models.CASCADE, null=True, related_name="+", db_index=False)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["round", "response"], name="one_pick_a_response")]


class Assignment(Drawable):
    """A slot: open without a coder, held while it has an expiry, then done. Slots are made in shuffled order."""

    class Stage(models.TextChoices):
        """Of a confirm round's slot: see `annotation.rounds.slots`."""

        FIRST = "first"
        RESERVE = "reserve", "Not offered to anyone"
        FURTHER = "further"

    round = models.ForeignKey(Round, models.CASCADE, related_name="assignments", db_index=False)
    response = models.ForeignKey(Response, models.CASCADE, related_name="assignments", db_index=False)
    slot = models.PositiveIntegerField()
    coder = models.ForeignKey(Rater, models.CASCADE, null=True, related_name="assignments", db_index=False)
    key = models.CharField(max_length=32, null=True, help_text="random, and new at each claim")  # noqa: DJ001
    expires_at = models.DateTimeField(null=True)
    shown = models.PositiveIntegerField(null=True, help_text="the number of the codebook version that the coder got")
    stage = models.CharField(max_length=7, choices=Stage, null=True)  # noqa: DJ001

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["response", "round", "slot"], name="one_assignment_a_slot"),
            models.UniqueConstraint(
                fields=["response", "round", "coder"], condition=Q(coder__isnull=False), name="one_slot_a_coder"
            ),
            models.UniqueConstraint(fields=["key"], condition=Q(key__isnull=False), name="one_assignment_a_key"),
        ]
        indexes = [
            models.Index(fields=["round", "coder", "id"], name="assignment_in_order"),
            models.Index(fields=["expires_at"], condition=Q(expires_at__isnull=False), name="assignment_held"),
            models.Index(
                fields=["round", "stage", "id"], condition=Q(stage__isnull=False, coder=None), name="assignment_staged"
            ),
        ]


class Release(models.Model):
    """A claim that ended and freed its slot. The key lives on, so that late work still finds its response."""

    class Cause(models.TextChoices):
        EXPIRED = "expired"
        SKIPPED = "skipped"
        UNCOUNTED = "uncounted", "Its rating does not count"

    round = models.ForeignKey(Round, models.CASCADE, related_name="releases")
    response = models.ForeignKey(Response, models.CASCADE, related_name="releases")
    coder = models.ForeignKey(Rater, models.CASCADE, related_name="releases")
    key = models.CharField(max_length=32, db_index=True)
    shown = models.PositiveIntegerField(null=True, help_text="as the slot had it")
    cause = models.CharField(max_length=9, choices=Cause)
    reason = models.TextField(blank=True)
    at = models.DateTimeField(default=timezone.now)


class Waiver(models.Model):
    """A lead has let this coder go on without passing this practice round."""

    round = models.ForeignKey(Round, models.CASCADE, related_name="waivers", db_index=False)
    coder = models.ForeignKey(Rater, models.CASCADE, related_name="waivers")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["round", "coder"], name="one_waiver_a_round")]
