"""What each of a study's mappers is, and how far it has got. Only totals: nothing here names a response."""

from collections import Counter
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field

from django.db.models import Count, Exists, OuterRef, Q, QuerySet

from annotation.blinding import ratable_responses
from annotation.codebook import CriterionField, Field, MultipleField, NumberField
from annotation.labels.ratings import is_current
from annotation.models import Rater, Rating, Study
from annotation.models.data import select_subjects
from annotation.names import list_raters, title_rater
from annotation.storage.locks import try_lock
from annotation.text import join_words
from mapping.mappers.results import name_gold_column
from mapping.models import Mapper, Run

COMMONEST_CAUSES = 8
_FAILED = ~Q(failure="")


@dataclass
class MapperStatus:
    """One version of a mapper. `mapper` is None for imported labels."""

    rater: Rater
    title: str
    mapper: Mapper | None
    runs: list[Run]
    total: int
    labelled: int
    failed: int
    set_aside: int
    """Responses that it tried only under other label codes."""
    outdated: bool
    previous: str = ""
    """The version before this one."""
    causes: list[tuple[str, int]] = field(default_factory=list)
    breakdowns: dict[str, list[tuple[str, int, int]]] = field(default_factory=dict)
    """For system and for gold: each value, its failures, and the responses tried."""

    @property
    def pending(self) -> int:
        return max(self.total - self.labelled - self.failed - self.set_aside, 0)

    @property
    def run(self) -> Run | None:
        """The one that the server is carrying out, or else the latest."""
        return max(self.runs, key=lambda run: (run.in_server and run.is_under_way, run.pk), default=None)

    @property
    def is_llm(self) -> bool:
        return self.mapper is not None and self.mapper.is_llm

    @property
    def host(self) -> str:
        return self.mapper.address.host if self.mapper else ""

    @property
    def usage(self) -> dict[str, float]:
        names = ("prompt_tokens", "completion_tokens", "unmetered", "cut_prompts", "spent", "finished")
        calls = [(run.count_calls(), run.price_in is not None) for run in self.runs]
        priced = sum(count for count, has_prices in calls if has_prices)
        totals = {name: sum(getattr(run, name) for run in self.runs) for name in names}
        return totals | {"priced": priced, "unpriced": sum(count for count, _ in calls) - priced}


def list_statuses(study: Study, only: Rater | None = None) -> list[MapperStatus]:
    """Newest first."""
    raters = list_raters(study)
    stored = Mapper.objects.filter(rater__study=study).select_related("codebook_version").prefetch_related("runs")
    mappers = {mapper.rater_id: mapper for mapper in stored}
    readable, given = ratable_responses(study).count(), _count_answered(study)
    versions = study.pooling.versions(study.codebook.fields[0])
    later = Rating.objects.filter(rater=OuterRef("rater"), response=OuterRef("response"), pk__gt=OuterRef("pk"))
    nothing_to_label = Q(~Exists(later), values={})  # as when none of a rule's fields applies
    current, statuses = Rating.objects.filter(is_current(study) | nothing_to_label, version__in=versions), []
    for rater in reversed([rater for rater in raters if rater.kind == Rater.Kind.MAPPER and only in (None, rater)]):
        mapper, ratings = mappers.get(rater.pk), current.filter(rater=rater)
        counts = ratings.aggregate(tried=Count("id"), failed=Count("id", filter=_FAILED))
        ever = counts["tried"] if len(versions) == len(study.history) else _count_tried(rater)
        status = MapperStatus(
            rater,
            title_rater(raters, rater),
            mapper,
            runs=list(mapper.runs.all()) if mapper else [],
            total=max(readable if mapper else given, ever),
            labelled=counts["tried"] - counts["failed"],
            failed=counts["failed"],
            set_aside=ever - counts["tried"],
            outdated=mapper is not None
            and (mapper.mask_list_id != study.mask_list.pk or not mapper.fits(study.codebook)),
        )
        if earlier := [other.version for other in raters if other.name == rater.name and other.version < rater.version]:
            status.previous = f"{rater.name}@{max(earlier)}"
        if status.failed:
            _add_failures(status, ratings, study)
        statuses.append(status)
    return statuses


def name_state(run: Run) -> str:
    if run.is_under_way and not run.in_server:
        with try_lock(run.mapper.lock_name) as free:  # a killed process could not record its end
            where = "running in a terminal" if run.mapper.is_llm else "labelling"
            return "interrupted" if free else where
    return "pausing" if run.is_under_way and run.pause_asked else "running" if run.is_under_way else run.state


def has_repeats(panel: Mapper) -> bool:
    """Whether its members are all one LLM mapper, with the same settings."""
    hashes = set(panel.parameters["hashes"])
    return len(hashes) == 1 and Mapper.objects.filter(hash__in=hashes - {None}, kind=Mapper.Kind.LLM).exists()


def describe_local(mapper: Mapper, name: Callable[[str], str] = str) -> list[str]:
    """The first sentence goes on from "The mapper NAME was". `name` spells a panel's members."""
    settings, codebook = mapper.parameters, mapper.codebook_version.codebook
    if mapper.kind == Mapper.Kind.RULES:
        keys = settings["stated"]
        places = join_words([f"{key} after the first “{marker}”" for key, marker in keys.items()])
        sentences = [
            f"a fixed rule that read the label stated in the blinded response ({places}).",
            "A response that stated no label, an incomplete one or several was given no answer.",
        ]
    elif mapper.kind == Mapper.Kind.CLASSIFIER:
        keys = settings["trained_on"]
        counts = join_words([f"{count:,} of {key}" for key, count in keys.items()])
        sentences = [
            f"a logistic regression on TF-IDF of the words and word pairs of the blinded {codebook.subject} "
            f"(scikit-learn {settings['scikit-learn']}), trained on this study's final labels ({counts}).",
            f"Cases were assigned at random to {settings['folds']} folds (seed {settings['seed']}), and every "
            f"{codebook.subject}, coded or not, was labelled by a model trained only on the other folds.",
        ]
    else:
        keys, members = set(settings["fields"]), settings["members"]
        what = "runs of one LLM mapper with the same settings" if has_repeats(mapper) else "mappers"
        sentences = [
            f"a panel of {len(members)} {what} ({join_words([*map(name, members)])}).",
            *_describe_votes([field for field in codebook.fields if field.key in keys]),
        ]
    others = [
        "the items' criteria" if isinstance(field, CriterionField) else field.key
        for field in codebook.fields
        if field.key not in keys
    ]
    if others := list(dict.fromkeys(others)):
        sentences.append(f"It did not label {join_words(others)}.")
    return sentences


def _describe_votes(fields: list[Field]) -> Iterator[str]:
    if not all(field.averages for field in fields):
        which = "field with labels" if any(field.averages for field in fields) else "field"
        which = "criterion" if all(field.weight for field in fields) else which
        yield f"For each {which} it took the label of more than half of all members; anything less was a failure."
    if any(isinstance(field, MultipleField) for field in fields):
        yield "Where several labels may apply, each was voted on by itself."
    if numbers := [field for field in fields if isinstance(field, NumberField)]:
        wide = ", or a spread over the field's tolerance," * any(field.tolerance is not None for field in numbers)
        yield f"For a number it took the mean of all members; a member with none{wide} was a failure."


def _count_answered(study: Study) -> int:
    whole = Q(side_a__failure="", side_b__failure="") if study.codebook.on_pairs else Q(failure="")
    return select_subjects(study).filter(whole).count()


def _count_tried(rater: Rater) -> int:
    return Rating.objects.filter(rater=rater).values("response").distinct().count()


def _add_failures(status: MapperStatus, ratings: QuerySet[Rating], study: Study) -> None:
    causes = ratings.filter(_FAILED).values_list("failure").annotate(n=Count("id")).order_by("-n", "failure")
    status.causes = list(causes[:COMMONEST_CAUSES])
    if others := status.failed - sum(count for _, count in status.causes):
        status.causes.append(("Other causes", others))
    systems = ("side_a__system", "side_b__system") if study.codebook.on_pairs else ("system",)
    for title, columns in (("System", systems), ("Gold", (name_gold_column(study),))):
        failed, tried = Counter[str](), Counter[str]()
        for column in columns:
            groups = ratings.values_list(f"response__{column}")
            for value, bad, count in groups.annotate(bad=Count("id", filter=_FAILED), n=Count("id")):
                name = value if isinstance(value, str) else "/".join(value or ())
                failed[name] += bad
                tried[name] += count
        if any(tried):
            status.breakdowns[title] = [(name or "(none)", bad, tried[name]) for name, bad in failed.most_common()]
