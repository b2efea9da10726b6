"""Which tables an archive holds. A change to one of their models must keep earlier archives readable."""

from dataclasses import dataclass
from typing import Any

from django.apps import apps
from django.db import models

from annotation.models import Study

FORMAT = 2
MANIFEST = "manifest.json"


@dataclass(frozen=True)
class Table:
    label: str
    to_study: str
    hashed: bool = False
    """It decides figures. Claims, the log and the like do not, so opening a page leaves the hash alone."""

    @property
    def model(self) -> type[models.Model]:
        return apps.get_model(self.label)

    @property
    def file(self) -> str:
        return f"{self.label.partition('.')[2].lower()}.jsonl"

    @property
    def columns(self) -> "list[models.Field[Any, Any]]":
        fields = self.model._meta.concrete_fields
        return [field for field in fields if not field.primary_key and field.name not in ("study", "drawing")]

    def rows_of(self, study: Study) -> "models.QuerySet[Any]":
        # Through the study's rounds, so that a hidden one's rows stay out too.
        own = {"round__in": study.rounds.all()} if self.to_study == "round__study" else {self.to_study: study.pk}
        return self.model._default_manager.filter(**own).order_by("pk")


# Each comes after those that it refers to.
TABLES = (
    Table("annotation.Study", "pk"),
    Table("annotation.CodebookVersion", "study", hashed=True),
    Table("annotation.MaskList", "study", hashed=True),
    Table("annotation.Import", "study"),
    Table("annotation.Item", "study", hashed=True),
    Table("annotation.Response", "study", hashed=True),
    Table("annotation.Fill", "source__study"),
    Table("annotation.Rater", "study"),
    Table("annotation.Member", "study"),
    Table("annotation.Round", "study", hashed=True),
    Table("annotation.Stratum", "round__study", hashed=True),
    Table("annotation.Pick", "round__study", hashed=True),
    Table("annotation.Assignment", "round__study"),
    Table("annotation.Release", "round__study"),
    Table("annotation.Waiver", "round__study"),
    Table("annotation.Rating", "rater__study", hashed=True),
    Table("annotation.Decision", "version__study", hashed=True),
    Table("annotation.Exposure", "coder__study"),
    Table("annotation.Event", "study"),
    Table("mapping.Mapper", "rater__study", hashed=True),
    Table("mapping.Run", "mapper__rater__study"),
    Table("mapping.Call", "mapper__rater__study"),
    Table("mapping.Generator", "study"),
    Table("mapping.GenerationRun", "generator__study"),
    Table("mapping.Generation", "run__generator__study"),
)
# Secrets, what belongs to the server, and work under way that only this server can finish.
LEFT_OUT = {
    *("annotation.User", "annotation.SignInLink", "annotation.ApiToken", "annotation.Worker", "mapping.Endpoint"),
    *("annotation.Upload", "annotation.Chunk", "annotation.Drawing", "mapping.Batch", "mapping.BatchRequest"),
}
