import json
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Self

from django.db import models
from django.utils import timezone
from django.utils.functional import cached_property

from annotation.blinding import BlindedView, ShownPanel
from annotation.codebook import Codebook
from annotation.codebook.pairs import AS_GIVEN, SWAPPED
from annotation.messages import Message
from annotation.models import CodebookVersion, MaskList, Rater, Rating, Response, Round, Study
from annotation.storage.bulk import read_values
from mapping.client.requests import Address

PROMPT_CUT = "prompt_cut"
"""The attribute of a generated response whose prompt the endpoint seems to have cut."""
ORDERS = (AS_GIVEN, SWAPPED)

if TYPE_CHECKING:
    _TextField = models.TextField[str, str]
else:
    _TextField = models.TextField


class MessageField(_TextField):
    """A text column that keeps a message's parts, as JSON. A sentence that reads the same everywhere stays plain."""

    def get_prep_value(self, value: Any) -> Any:
        varies = isinstance(value, Message) and not all(isinstance(part, str) for part in value.parts)
        return json.dumps(value.dump()) if varies else super().get_prep_value(value)

    def from_db_value(self, value: str, *context: object) -> Message:
        if value.startswith("["):
            with suppress(ValueError):  # or a mapper's name does
                return Message.load(json.loads(value))
        return Message(value)

    def deconstruct(self) -> Any:
        name, _, arguments, options = super().deconstruct()
        return name, "django.db.models.TextField", arguments, options


class Schema(models.TextChoices):
    """How a server is asked for JSON. The reply is checked the same way in each."""

    STRICT = "strict", "Strict schema: OpenAI, Azure, vLLM, llama.cpp, Ollama"
    JSON = "json", "JSON mode: for a server that rejects strict schemas"
    NONE = "none", "In the prompt only: for a server that rejects both"


class Endpoint(models.Model):
    """A server that the operator lets leads use. Its key stays in the environment."""

    name = models.CharField(max_length=64, unique=True)
    url = models.TextField()
    key_variable = models.TextField(blank=True)
    schema = models.CharField(max_length=8, choices=Schema, default=Schema.STRICT)

    @property
    def address(self) -> Address:
        return Address(self.url)


class Mapper(models.Model):
    """All that decides one version's labels. It cannot change once it has made a call."""

    class Kind(models.TextChoices):
        LLM = "llm"
        RULES = "rules"
        CLASSIFIER = "classifier"
        PANEL = "panel"

    rater = models.OneToOneField(Rater, models.CASCADE, related_name="mapper")
    kind = models.CharField(max_length=16, choices=Kind, default=Kind.LLM)
    model = models.TextField(blank=True)
    endpoint = models.TextField(blank=True, help_text="the base URL, which never holds credentials")
    parameters = models.JSONField(default=dict)
    schema = models.CharField(max_length=8, choices=Schema, default=Schema.STRICT)
    template = models.JSONField(default=list, help_text='the prompt\'s messages, as [{"role": ..., "content": ...}]')
    codebook_version = models.ForeignKey(CodebookVersion, models.CASCADE, related_name="+")
    mask_list = models.ForeignKey(MaskList, models.CASCADE, null=True, related_name="+")
    hash = models.CharField(max_length=64)
    created_at = models.DateTimeField(default=timezone.now)
    hashed: dict[str, Any]
    """On a draft: what its hash covers besides its kind, codebook and mask list."""

    @property
    def title(self) -> str:
        return self.rater.name if self.rater.version == 1 else f"{self.rater.name}@{self.rater.version}"

    @property
    def study(self) -> Study:
        return self.rater.study

    @property
    def address(self) -> Address:
        return Address(self.endpoint)

    @property
    def lock_name(self) -> str:
        return f"mapper:{self.pk}"

    @property
    def is_llm(self) -> bool:
        return self.kind == self.Kind.LLM

    @cached_property
    def orders(self) -> tuple[str, ...]:
        """It makes a call for each."""
        return ORDERS if self.is_llm and self.codebook_version.codebook.on_pairs else ("",)

    @cached_property
    def examples(self) -> "list[Example]":
        """In the prompt's order. A draft is given its own."""
        return list(self.example_set.select_related("response", "round").order_by("id")) if self.pk else []

    @property
    def is_outdated(self) -> bool:
        masks = self.study.mask_lists.order_by("number").last()
        return self.mask_list != masks or not self.fits(self.study.codebook)

    def fits(self, codebook: Codebook) -> bool:
        """Whether that codebook differs from its own in nothing that it reads."""
        own = self.codebook_version.codebook
        if self.kind == self.Kind.RULES and _list_spellings(own) != _list_spellings(codebook):
            return False
        return own.shown == codebook.shown

    @property
    def is_used(self) -> bool:
        """Whether it has results, or may yet get some from a batch."""
        return self.calls.exists() or Batch.objects.filter(run__mapper=self).exclude(input_file_id="").exists()

    @property
    def has_labelled(self) -> bool:
        return self.calls.filter(succeeded=True).exists()

    @property
    def last_run(self) -> "Run | None":
        return self.runs.order_by("id").last()


def _list_spellings(codebook: Codebook) -> list[object]:
    """No one is shown these, but they are what the rule mapper reads by."""
    return [(field.key, field.stated, field.labels) for field in codebook.fields if field.stated.strip()]


class Example(models.Model):
    """A worked example in a version's prompt. It keeps what was shown, whatever is decided or masked later."""

    mapper = models.ForeignKey(Mapper, models.CASCADE)
    response = models.ForeignKey(Response, models.CASCADE, related_name="+")
    round = models.ForeignKey(Round, models.CASCADE, related_name="examples", help_text="the tuning round it is from")
    view = models.JSONField(help_text="the blinded view")
    values = models.JSONField(help_text="the final labels, as codes by field key")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["mapper", "response"], name="one_example_a_response")]

    @property
    def handle(self) -> str:
        return f"{self.response.handle:016x}"

    @property
    def blinded(self) -> BlindedView:
        panels = tuple(ShownPanel(**panel) for panel in self.view.get("panels", ()))
        lists = {name: tuple(self.view.get(name, ())) for name in ("criteria", "sides")}
        return BlindedView(**self.view | {"panels": panels} | lists)

    @property
    def content(self) -> tuple[str, dict[str, Any], dict[str, str]]:
        return self.handle, self.view, self.values

    def copy_to(self, mapper: Mapper) -> "Example":
        return Example(mapper=mapper, response=self.response, round=self.round, view=self.view, values=self.values)


class BaseRun(models.Model):
    """One pass over what a mapper or a generator has left to do. The row holds all that a worker needs."""

    key_variable = models.TextField(blank=True, help_text="the name of the variable that holds the key")
    concurrency = models.PositiveIntegerField(default=8)
    timeout = models.FloatField(default=300, help_text="seconds for each attempt")
    reason = MessageField(blank=True, help_text="why it stopped")
    total = models.PositiveIntegerField(default=0)
    failed = models.PositiveIntegerField(default=0)
    created_at = models.DateTimeField(default=timezone.now)
    in_server: "models.BooleanField[bool, bool]"
    state: "models.CharField[str, str]"

    class Meta:
        abstract = True

    @property
    def owner(self) -> "Mapper | Generator":
        """Its runs take turns, under its lock."""
        raise NotImplementedError

    @property
    def finished(self) -> int:
        raise NotImplementedError

    @property
    def is_under_way(self) -> bool:
        return self.state in UNDER_WAY

    def is_wanted(self) -> bool:
        """Asks the database, since any process may stop or pause a run."""
        return self._select_under_way().exists()

    def move_to(self, state: str, **columns: object) -> bool:
        """Does nothing, and says so, if the run has ended meanwhile."""
        columns["state"] = state
        if moved := bool(self._select_under_way().update(**columns)):
            vars(self).update(columns)
        return moved

    def end(self, state: str, reason: str = "") -> bool:
        return self.move_to(state, reason=reason)

    def is_cancelled(self) -> bool:
        """Asked by its worker: whether to drop even the calls already sent."""
        return False

    def follows_a_stop(self) -> bool:
        """Whether it is resumed, or the run before it stopped early. Ask before its total is counted again."""
        before = self.owner.runs.filter(pk__lt=self.pk).order_by("pk").last()
        return self.total > 0 or (before is not None and before.state == Run.State.STOPPED)

    def note_lost_calls(self) -> None:
        """For a run that broke off with calls in flight."""

    def _select_under_way(self) -> models.QuerySet[Self]:
        return type(self)._default_manager.filter(pk=self.pk, state__in=UNDER_WAY)


class Run(BaseRun):
    class State(models.TextChoices):
        WAITING = "waiting"
        RUNNING = "running"
        PAUSED = "paused"
        DONE = "done"
        STOPPED = "stopped"
        BATCHED = "batched"  # it left its batches for a later run to collect

    USAGE = ("prompt_tokens", "completion_tokens", "unmetered", "spent")

    mapper = models.ForeignKey(Mapper, models.CASCADE, related_name="runs")
    mapper_hash = models.CharField(max_length=64, help_text="as asked for, since a mapper with no calls can change")
    # A name, since a run whose round is deleted must neither lose its calls nor spread to every response.
    round_name = models.CharField(max_length=64, blank=True, help_text="empty for every response")
    price_in = models.FloatField(null=True, help_text="dollars a million prompt tokens")
    price_out = models.FloatField(null=True, help_text="dollars a million completion tokens")
    budget = models.FloatField(null=True)
    batch = models.BooleanField(default=False, help_text="through the Batch API")
    wait = models.BooleanField(default=True, help_text="for its batches to end")
    spent = models.FloatField(default=0, help_text="dollars, with an allowance for calls whose tokens are unknown")
    in_server = models.BooleanField(default=False, help_text="started in the browser, so `serve` sees it through")
    pause_asked = models.BooleanField(default=False)
    state = models.CharField(max_length=8, choices=State, default=State.WAITING)
    labelled = models.PositiveIntegerField(default=0)
    prompt_tokens = models.BigIntegerField(default=0)
    completion_tokens = models.BigIntegerField(default=0)
    unmetered = models.PositiveIntegerField(default=0, help_text="calls whose tokens are unknown")
    cut_prompts = models.PositiveIntegerField(default=0, help_text="calls with too few tokens for their prompt")
    updated_at = models.DateTimeField(default=timezone.now)
    ended_at = models.DateTimeField(null=True)

    @property
    def owner(self) -> Mapper:
        return self.mapper

    @property
    def finished(self) -> int:
        return self.labelled + self.failed

    def count_calls(self) -> int:
        """Those on record. The other counts are of what is rated, and a pair takes two."""
        return self.calls.count() if self.mapper.orders == ORDERS else self.finished

    def is_wanted(self) -> bool:
        return self._select_under_way().filter(pause_asked=False).exists()

    def is_cancelled(self) -> bool:
        """A lead who would not wait for a pause has marked it paused, and may have resumed it since."""
        taken_back = Run.objects.filter(pk=self.pk, state__in=(self.State.PAUSED, self.State.WAITING))
        return self.in_server and taken_back.exists()

    def count_tokens(self, prompt: int | None, completion: int | None) -> None:
        self.prompt_tokens += prompt or 0
        self.completion_tokens += completion or 0
        self.unmetered += prompt is None or completion is None

    def end(self, state: str, reason: str = "") -> bool:
        return self.move_to(state, reason=reason, ended_at=timezone.now())

    def note_lost_calls(self) -> None:
        """They may be paid for, so they count against the budget at the mean cost of the others."""
        if not self.batch:  # what is out in a batch is charged to the run that collects it
            left = (self.total - self.finished) * len(self.mapper.orders)
            lost = min(self.concurrency, left) * self.spent / max(self.count_calls(), 1)
            Run.objects.filter(pk=self.pk).update(spent=self.spent + lost)


UNDER_WAY = (Run.State.WAITING, Run.State.RUNNING)


def make_key(response_id: int, order: str) -> int:
    """What a run knows a call by: the response's id, negated for a pair shown swapped. A long list stays small."""
    return -response_id if order == SWAPPED else response_id


class CallQuerySet(models.QuerySet["Call"]):
    def settled(self) -> Self:
        """Those that are not made again: a success, or either outcome while it waits for its pair's other order."""
        return self.filter(models.Q(succeeded=True) | models.Q(rating=None))

    def read_failures(self) -> dict[int, str]:
        """The latest of each key, oldest first."""
        rows = (
            self.filter(succeeded=False).order_by("pk").values_list("response", "order", "failure", "rating__failure")
        )
        return {make_key(pk, order): own or rated for pk, order, own, rated in rows}

    def list_keys(self) -> set[int]:
        return {make_key(pk, order) for pk, order in self.values_list("response", "order").iterator(10_000)}


class Call(models.Model):
    """The evidence behind one of a mapper's ratings. A pair's has two, and the first to end waits with no rating."""

    mapper = models.ForeignKey(Mapper, models.CASCADE, related_name="calls")
    run = models.ForeignKey(Run, models.CASCADE, related_name="calls")
    response = models.ForeignKey(Response, models.CASCADE, related_name="calls")
    rating = models.ForeignKey(Rating, models.CASCADE, null=True, related_name="calls")
    succeeded = models.BooleanField()
    order = models.CharField(max_length=2, blank=True, help_text='of a pair: "AB" or "BA", as its sides were shown')
    values = models.JSONField(null=True, help_text="of a pair: this order's verdicts, turned back")
    failure = models.TextField(blank=True, help_text="of a pair: why this order gave no verdict")
    model = models.TextField(blank=True, help_text="the model that answered")
    prompt_tokens = models.PositiveIntegerField(null=True)
    completion_tokens = models.PositiveIntegerField(null=True)
    rationale = models.TextField(blank=True)
    quote = models.TextField(blank=True)
    quote_found = models.BooleanField(null=True, help_text="null when there is no quote")
    # Text, because a JSON column would reorder keys. Last, so that SQLite reads the other columns without them.
    reply = models.TextField(blank=True)
    request = models.TextField(blank=True)

    objects = CallQuerySet.as_manager()

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["mapper", "response", "order"], condition=models.Q(succeeded=True), name="one_success_an_order"
            )
        ]
        # Or SQLite reads all of a mapper's calls to find those of one response.
        indexes = [models.Index(fields=["mapper", "response"], name="call_by_response")]

    def describe_order(self) -> str:
        """For a pair. The model's own words name the sides as it saw them."""
        if not self.order:
            return ""
        verdict = ", ".join(code or "failed" for code in (self.values or {}).values())
        return f"With {self.order[0]} first: {verdict}." + " In its words, A and B are swapped." * (
            self.order == SWAPPED
        )


class Batch(models.Model):
    """Recorded before anything is sent, and deleted once its results are stored and the vendor's files are gone."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="batches")
    tag = models.CharField(max_length=32, unique=True, help_text="random, and in the vendor's metadata and file name")
    input_file_id = models.TextField(blank=True, help_text="while empty, no batch can exist at the vendor")
    vendor_id = models.TextField(blank=True)
    collected = models.BooleanField(default=False)

    @property
    def file_name(self) -> str:
        return f"adjudica-{self.tag}.jsonl"


class BatchRequest(models.Model):
    """A call that is out in a batch. The row goes in the commit that stores its result."""

    batch = models.ForeignKey(Batch, models.CASCADE, related_name="requests")
    response = models.ForeignKey(Response, models.CASCADE, related_name="batch_requests")
    custom_id = models.CharField(max_length=32, unique=True, help_text="random, so that it tells the vendor nothing")
    size = models.PositiveIntegerField(help_text="bytes, as the budget counts them")
    order = models.CharField(max_length=2, blank=True, help_text="as a call's")
    body = models.TextField()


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
    def address(self) -> Address:
        return Address(self.endpoint)

    @property
    def lock_name(self) -> str:
        return f"generator:{self.pk}"


class GenerationRun(BaseRun):
    class State(models.TextChoices):
        WAITING = "waiting"
        RUNNING = "running"
        DONE = "done"
        STOPPED = "stopped"

    generator = models.ForeignKey(Generator, models.CASCADE, related_name="runs")
    split = models.TextField(blank=True, help_text="empty for every item")
    in_server = models.BooleanField(default=False, help_text="handed to a server or worker")
    state = models.CharField(max_length=8, choices=State, default=State.WAITING)
    answered = models.PositiveIntegerField(default=0)
    cut_off = models.PositiveIntegerField(default=0, help_text="answers that ended at the token limit")

    @property
    def owner(self) -> Generator:
        return self.generator

    @property
    def finished(self) -> int:
        return self.answered + self.failed

    def count_cut_prompts(self) -> int:
        return self.generations.filter(response__attributes__has_key=PROMPT_CUT).count()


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
    # On every save, where building a query would cost more than running it.
    rows = read_values('SELECT "system", "model" FROM mapping_generator WHERE study_id = %s', [study.pk])
    return [name for names in rows for name in names if name]
