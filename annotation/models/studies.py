from functools import lru_cache
from typing import ClassVar

from django.db import models
from django.utils import timezone
from django.utils.functional import cached_property  # the standard one locks across instances, until Python 3.12

from annotation.codebook import Codebook, parse_codebook
from annotation.codebook.pooling import Pooling
from annotation.models.accounts import User

_parse_once = lru_cache(maxsize=64)(parse_codebook)
DRAFT_MARK = "~"
"""Begins the name of a study that is only proposed, which no one can choose as a name."""


class Confirmed(models.Manager["Study"]):
    def get_queryset(self) -> models.QuerySet["Study"]:
        return super().get_queryset().exclude(name__startswith=DRAFT_MARK)


class Study(models.Model):
    """`objects` leaves out drafts. One holds the upload that a study is proposed from, and has no member or data."""

    name = models.CharField(max_length=64, unique=True)
    description = models.TextField(blank=True)
    synthetic = models.BooleanField(default=False)
    created_at = models.DateTimeField(default=timezone.now)
    frozen_at = models.DateTimeField(null=True)

    objects: ClassVar[Confirmed] = Confirmed()
    everything: ClassVar[models.Manager["Study"]] = models.Manager()

    @property
    def is_draft(self) -> bool:
        return self.name.startswith(DRAFT_MARK)

    @cached_property
    def version(self) -> "CodebookVersion":
        return self.history[-1]

    # These two are in SQL because every save reads them: see `annotation.coding`.
    @cached_property
    def mask_list(self) -> "MaskList":
        sql = "SELECT * FROM annotation_masklist WHERE study_id = %s ORDER BY number DESC LIMIT 1"
        return MaskList.objects.raw(sql, [self.pk])[0]

    @cached_property
    def history(self) -> list["CodebookVersion"]:
        sql = "SELECT * FROM annotation_codebookversion WHERE study_id = %s ORDER BY number"
        return list(CodebookVersion.objects.raw(sql, [self.pk]))

    def find_version(self, number: int | str | None) -> "CodebookVersion | None":
        """By its number, which a form gives as text."""
        return next((version for version in self.history if str(version.number) == str(number)), None)

    @property
    def pooling(self) -> Pooling:
        return Pooling(self.history, self.version)

    @property
    def codebook(self) -> Codebook:
        return self.version.codebook


class CodebookVersion(models.Model):
    """A codebook as its author wrote it. Never changed: an edit makes the next version."""

    study = models.ForeignKey(Study, models.CASCADE, related_name="versions")
    number = models.PositiveIntegerField()
    source = models.TextField()
    keeps_labels = models.BooleanField(default=False, help_text="it only added labels, and earlier work still counts")
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["study", "number"], name="one_codebook_a_number")]

    @property
    def codebook(self) -> Codebook:
        return _parse_once(self.source)


class MaskList(models.Model):
    """One version of what is masked in a study's responses."""

    study = models.ForeignKey(Study, models.CASCADE, related_name="mask_lists")
    number = models.PositiveIntegerField()
    names = models.JSONField(default=list, help_text="masked where a response calls itself so")
    terms = models.JSONField(default=list, help_text="added by a lead, and masked everywhere")
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["study", "number"], name="one_mask_list_a_number")]


class Role(models.TextChoices):
    """Each role may do all that those before it may."""

    CODER = "coder"
    ADJUDICATOR = "adjudicator"
    LEAD = "lead"


class Member(models.Model):
    study = models.ForeignKey(Study, models.CASCADE, related_name="members")
    user = models.ForeignKey(User, models.PROTECT, related_name="memberships")
    rater = models.OneToOneField("annotation.Rater", models.CASCADE, related_name="member")
    role = models.CharField(max_length=16, choices=Role)
    joined_at = models.DateTimeField(default=timezone.now)
    unblinded_at = models.DateTimeField(null=True)
    pending = models.BooleanField(default=False, help_text="has no access until they open this study's own link")
    retired_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["study", "user"], name="one_membership_a_study")]

    def has_role(self, role: str) -> bool:
        return Role.values.index(self.role) >= Role.values.index(role)

    @property
    def adjudicates(self) -> bool:
        return self.has_role(Role.ADJUDICATOR)

    @property
    def leads(self) -> bool:
        return self.has_role(Role.LEAD)


class Event(models.Model):
    """One line of a study's log. It never holds a prompt, a response or a secret."""

    study = models.ForeignKey(Study, models.CASCADE, related_name="events")
    actor = models.CharField(max_length=150, blank=True, help_text="empty for the command line")
    action = models.CharField(max_length=32)
    detail = models.TextField(blank=True)
    at = models.DateTimeField(default=timezone.now)
