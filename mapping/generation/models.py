from django.db import connection, models
from django.utils import timezone

from annotation.models import Response, Study


class Generator(models.Model):
    """All that decides one system's responses under one condition. It cannot change once it has made one."""

    class Sends(models.TextChoices):
        MESSAGES = "messages", "each item's imported messages"
        SYSTEM_PROMPT = "system_prompt", "your system prompt, then each item's turns"
        TURNS = "turns", "each item's turns alone"

    study = models.ForeignKey(Study, models.CASCADE, related_name="generators")
    system = models.TextField()
    condition = models.TextField(blank=True)
    model = models.TextField(blank=True, help_text="empty for mock responses")
    endpoint = models.TextField(blank=True, help_text="the base URL, which never holds credentials")
    parameters = models.JSONField(default=dict)
    sends = models.CharField(max_length=16, choices=Sends)
    system_prompt = models.TextField(blank=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["study", "system", "condition"], name="one_generator_an_arm")]

    @property
    def title(self) -> str:
        return " / ".join(filter(None, (self.system, self.condition)))

    @property
    def is_mock(self) -> bool:
        return not self.model

    @property
    def lock_name(self) -> str:
        return f"generator:{self.pk}"


class GenerationRun(models.Model):
    """One pass over the items left to answer. The row holds all that a worker needs to carry it out."""

    class State(models.TextChoices):
        WAITING = "waiting"
        RUNNING = "running"
        DONE = "done"
        STOPPED = "stopped"

    generator = models.ForeignKey(Generator, models.CASCADE, related_name="runs")
    split = models.TextField(blank=True, help_text="empty for every item")
    key_variable = models.TextField(blank=True, help_text="the name of the variable that holds the key")
    concurrency = models.PositiveIntegerField(default=8)
    timeout = models.FloatField(default=300, help_text="seconds for each attempt")
    in_server = models.BooleanField(default=False, help_text="handed to a server or worker")
    state = models.CharField(max_length=8, choices=State, default=State.WAITING)
    reason = models.TextField(blank=True, help_text="why it stopped")
    total = models.PositiveIntegerField(default=0)
    answered = models.PositiveIntegerField(default=0)
    failed = models.PositiveIntegerField(default=0)
    cut_off = models.PositiveIntegerField(default=0, help_text="answers that ended at the token limit")
    created_at = models.DateTimeField(default=timezone.now)

    @property
    def finished(self) -> int:
        return self.answered + self.failed

    @property
    def is_under_way(self) -> bool:
        return self.state in UNDER_WAY


UNDER_WAY = (GenerationRun.State.WAITING, GenerationRun.State.RUNNING)


class Generation(models.Model):
    """The latest call behind a generated response."""

    run = models.ForeignKey(GenerationRun, models.CASCADE, related_name="generations")
    response = models.OneToOneField(Response, models.CASCADE, related_name="generation")
    prompt_tokens = models.PositiveIntegerField(null=True)
    completion_tokens = models.PositiveIntegerField(null=True)
    # Text, because a JSON column would reorder keys.
    reply = models.TextField(blank=True)
    request = models.TextField()


def list_generated_names(study: Study) -> list[str]:
    """For masking. A response knows its model's name, whatever the study calls the system."""
    with connection.cursor() as cursor:  # on every save, where building a query would cost more than running it
        cursor.execute('SELECT "system", "model" FROM mapping_generator WHERE study_id = %s', [study.pk])
        return [name for names in cursor.fetchall() for name in names if name]
