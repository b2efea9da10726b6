from django.db import models
from django.utils import timezone

from annotation.models.accounts import User
from annotation.models.data import Importable, Response
from annotation.models.studies import CodebookVersion, Study


class Rater(Importable):
    """A coder, or one version of a mapper."""

    class Kind(models.TextChoices):
        CODER = "coder"
        MAPPER = "mapper"

    study = models.ForeignKey(Study, models.CASCADE, related_name="raters")
    name = models.CharField(max_length=150)
    version = models.PositiveIntegerField(default=1)
    kind = models.CharField(max_length=8, choices=Kind)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["study", "name", "version"], name="one_rater_a_name")]


class Standing(models.TextChoices):
    """Only independent ratings enter agreement and final labels. The others are kept as history."""

    INDEPENDENT = "independent"
    PRACTICE = "practice"
    SURPLUS = "surplus", "Surplus: it came after its slot had gone to someone else"
    UNBLINDED = "unblinded", "Unblinded: the coder had seen systems, gold or labels"
    INFORMED = "informed", "Informed: given after seeing this response's other labels"


class Rating(Importable):
    """Only ever appended: a rater's latest independent rating of a response is the current one."""

    response = models.ForeignKey(Response, models.CASCADE, related_name="ratings", db_index=False)
    rater = models.ForeignKey(Rater, models.CASCADE, related_name="ratings")
    version = models.ForeignKey(CodebookVersion, models.CASCADE, related_name="+", db_index=False)
    round = models.ForeignKey("annotation.Round", models.CASCADE, null=True, related_name="ratings", db_index=False)
    standing = models.CharField(max_length=12, choices=Standing, default=Standing.INDEPENDENT)
    values = models.JSONField(help_text="code by field key; null where a mapper failed")
    orders = models.JSONField(
        null=True, help_text='of a pair: the values given in each order shown, under "AB" or "BA"; A is always side_a'
    )
    failure = models.TextField(blank=True)
    unsure = models.BooleanField(default=False)
    seconds = models.FloatField(null=True)
    created_at = models.DateTimeField(default=timezone.now)
    note = models.TextField(blank=True)

    class Meta:
        indexes = [models.Index(fields=["response", "rater"], name="rating_by_response")]


class Decision(Importable):
    """Only ever appended: the latest decision on a field of a response stands."""

    response = models.ForeignKey(Response, models.CASCADE, related_name="decisions")
    version = models.ForeignKey(CodebookVersion, models.CASCADE, related_name="+")
    field = models.CharField(max_length=64)
    code = models.TextField()
    reason = models.TextField(blank=True)
    adjudicator = models.ForeignKey(User, models.PROTECT, null=True, related_name="+")
    seen = models.JSONField(null=True, help_text="the coders' codes that it ruled on, sorted; null if imported")
    unblinded = models.BooleanField(db_default=False, help_text="its maker had seen systems, gold or labels")
    created_at = models.DateTimeField(default=timezone.now)


class Exposure(models.Model):
    """This coder has seen other labels of this response, so can no longer rate it independently."""

    response = models.ForeignKey(Response, models.CASCADE, related_name="exposures", db_index=False)
    coder = models.ForeignKey(Rater, models.CASCADE, related_name="exposures")
    at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["response", "coder"], name="one_exposure_a_coder")]
