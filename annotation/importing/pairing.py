"""Makes pairs of the responses that a study holds. They are stored as an import, and so can be undone."""

import json
import secrets
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from functools import cache, partial
from itertools import pairwise
from typing import Any

import numpy as np
from django.utils import timezone

from annotation.codebook.pairs import name_pair
from annotation.errors import Refusal
from annotation.importing.draft import encode_json
from annotation.importing.publishing import lock_imports, staging
from annotation.jobs.batches import MOST_ROWS, BatchWriter
from annotation.jobs.progress import Progress, ignore_progress, track
from annotation.labels.columns import Column, Mask, Positions, load_columns
from annotation.messages import Option
from annotation.models import Import, Response, Study, User
from annotation.models.data import new_handle, select_subjects
from annotation.storage.bulk import among, insert_rows, note_growth, raw_batches, writing_in_bulk
from annotation.storage.locks import read_snapshot
from annotation.studies import changing, log_event, require_open
from annotation.text import count_of

MOST_PAIRS, MOST_SYSTEMS = 1_000_000, 2000
_EXAMPLES = 5
_COLUMNS = "source_id study_id item_id system condition repeat handle failure text attributes side_a_id side_b_id"


@dataclass(frozen=True)
class Pairing:
    """Exactly one of the first three says which systems meet."""

    baseline: str = ""
    all: bool = False
    per_item: int | None = None
    """For each item and condition, counting the pairs that it has."""
    seed: int | None = None


@dataclass
class PairingSummary:
    new: int
    existing: int
    """The pairs that the study had already."""
    seed: int
    notices: list[str]
    import_id: int | None = None
    """None after a dry run, and when there was nothing to add."""

    def describe(self) -> str:
        if not self.new:
            return f"There is no pair to add. The study has {count_of(self.existing, 'pair')}."
        verb, has = ("Made", "now has") if self.import_id else ("This would make", "would have")
        total = f" The study {has} {self.new + self.existing:,} in all." * bool(self.existing)
        return f"{verb} {count_of(self.new, 'pair')}, with the seed {self.seed}.{total}"


def require_pairs(study: Study) -> None:
    if not study.codebook.on_pairs:
        raise Refusal(
            f"{study.name} codes single {study.codebook.subject}s, so it has no pairs. Create a study with the "
            'codebook preference, or with your own that says `subject = "pair"`, and import the responses there.'
        )


def list_systems(study: Study) -> list[str]:
    """Those that have a response, paired or not."""
    return Column.of(study.responses.filter(side_a=None).values_list("system", flat=True).distinct()).present()


def pair_responses(
    study: Study,
    pairing: Pairing,
    *,
    by: User | None = None,
    dry_run: bool = False,
    discreet: bool = False,
    progress: Progress = ignore_progress,
) -> PairingSummary:
    """Adds the pairs that are missing: all of them, or none. With `discreet`, its notices name no item."""
    require_pairs(study)
    _check_pairing(pairing)
    require_open(study)
    seed = secrets.randbelow(10**9) if pairing.seed is None else pairing.seed
    with nullcontext() if dry_run else lock_imports(study):
        with read_snapshot():
            pool = _Pool(study, discreet)
        random = np.random.default_rng(seed)
        if pairing.per_item:
            title, pairs = f"{count_of(pairing.per_item, 'pair')} an item", pool.top_up(pairing.per_item, random)
        elif pairing.baseline:
            baseline = pool.system.require(pairing.baseline, "response has the system")
            title, pairs = f"pairs against {baseline}", pool.pair_with(baseline)
        else:
            title, pairs = "pairs of all systems", pool.pair_all()
        pairs = pairs[np.lexsort(pairs.T[::-1])]
        turned = random.random(len(pairs)) < 0.5  # so that being side A says nothing of the system
        pairs[turned] = pairs[turned, ::-1]
        pool.check(pairs)
        paired = PairingSummary(len(pairs), len(pool.existing), seed, pool.notices)
        if paired.new and not dry_run:
            paired.import_id = _store(study, pool, pairs, paired, f"{title} (seed {seed})", by, progress).pk
    return paired


def _check_pairing(pairing: Pairing) -> None:
    if bool(pairing.baseline) + pairing.all + (pairing.per_item is not None) != 1:
        raise Refusal("Say which systems meet, in one way: against a baseline, all against all, or some for each item.")
    if pairing.per_item is not None and not 1 <= pairing.per_item <= MOST_PAIRS:
        raise Refusal(f"An item can have from 1 to {MOST_PAIRS:,} pairs, not {pairing.per_item:,}.")
    if pairing.seed is not None and not 0 <= pairing.seed < 2**63:
        raise Refusal(f"A seed is a whole number from 0 up, not {pairing.seed}.")


def _sort_names(column: Column) -> Column:
    places = {name: place for place, name in enumerate(sorted(column.names))}
    return Column(np.array([places[name] for name in column.names], np.int64)[column.codes], list(places))


def _number_runs(*columns: Column) -> Positions:
    """Each row's run of equal values, counted from 0."""
    changes = np.any([np.diff(column.codes, prepend=column.codes[0]) for column in columns], axis=0)
    return np.asarray(changes.cumsum())


class _Pool:
    """The responses in the order of their keys, so that a seed gives the same pairs whatever the import order.

    A pair is two of its rows. A cell is the rows of one item, condition and repeat, which are those that may meet.
    """

    def __init__(self, study: Study, discreet: bool) -> None:
        responses = study.responses.filter(side_a=None).order_by("id")
        keys = ("condition", "item__key", "repeat", "system")
        (ids, item_ids), columns = load_columns(responses, ("id", "item_id"), keys)
        columns = list(map(_sort_names, columns))
        order = np.lexsort([column.codes for column in columns[::-1]])
        self.ids, self.item_ids = ids[order], item_ids[order]
        self.condition, self.item, self.repeat, self.system = (column.take(order) for column in columns)
        _check_systems(self.system.names)
        self.failed, self.blank = (
            np.isin(self.ids, load_columns(rows, ("id",))[0][0])
            for rows in (responses.exclude(failure=""), responses.filter(failure="", text=""))
        )
        sides, _ = load_columns(select_subjects(study), ("side_a", "side_b"))
        self.existing: Positions = np.argsort(order)[ids.searchsorted(np.column_stack(sides))]
        self.cells = _number_runs(self.condition, self.item, self.repeat)
        self.sizes = np.bincount(self.cells)
        self.notices: list[str] = []
        self._discreet = discreet
        alone = self.sizes[self.cells] == 1
        if alone.all():
            raise Refusal(
                "No two systems answered the same item under the same condition and repeat, so nothing can be paired. "
                "Check that their files give an item the same id."
            )
        self._leave_out(alone, "no other system answered the item")

    def _leave_out(self, rows: Mask, cause: str) -> None:
        if rows.any():
            cause += " under that condition and repeat" * (len(self.condition.names) + len(self.repeat.names) > 2)
            items = [self.item.names[code][:80] for code in np.unique(self.item.codes[rows])[: _EXAMPLES + 1]]
            shown = "; ".join(items[:_EXAMPLES] + ["..."] * (len(items) > _EXAMPLES))
            examples = "" if self._discreet else f": {shown.removesuffix('.')}"
            self.notices.append(f"{count_of(int(rows.sum()), 'response')} cannot be paired, as {cause}{examples}.")

    def _encode(self, pairs: Positions) -> Positions:
        """One number for two rows, whichever is side A."""
        return _number_couples(np.sort(pairs, axis=1), len(self.ids))

    def _keep_new(self, pairs: Positions) -> Positions:
        return pairs[~np.isin(self._encode(pairs), self._encode(self.existing))]

    def pair_with(self, baseline: str) -> Positions:
        own, rows = self.system.equals(baseline), np.full(len(self.sizes), -1)
        rows[self.cells[own]] = np.flatnonzero(own)
        partners = rows[self.cells]
        self._leave_out((partners < 0) & (self.sizes[self.cells] > 1), f"{baseline} did not answer the item")
        others = np.flatnonzero((partners >= 0) & ~own)
        pairs = self._keep_new(np.column_stack([partners[others], others]))
        _check_count(len(pairs))
        return pairs

    def pair_all(self) -> Positions:
        _check_count(int((self.sizes * (self.sizes - 1) // 2).sum()) - len(self.existing))
        starts = self.sizes.cumsum() - self.sizes
        parts = (starts[self.sizes == size, None, None] + _list_couples(size) for size in np.unique(self.sizes))
        return self._keep_new(np.concatenate([part.reshape(-1, 2) for part in parts]))

    def top_up(self, wanted: int, random: np.random.Generator) -> Positions:
        """Items come in random order, and each takes the systems that have met least so far under its condition."""
        groups = _number_runs(self.condition, self.item)
        starts = self.sizes.cumsum() - self.sizes
        first_cells = groups[starts].searchsorted(np.arange(groups[-1] + 2))
        possible = np.add.reduceat(self.sizes * (self.sizes - 1) // 2, first_cells[:-1])
        lacking = np.minimum(wanted, possible) - np.bincount(groups[self.existing[:, 0]], minlength=len(possible))
        _check_count(int(lacking.clip(0).sum()))
        if short := int(((possible > 0) & (possible < wanted)).sum()):
            under = " under a condition" * (len(self.condition.names) > 1)
            self.notices.append(
                f"{count_of(short, 'item')}{under} cannot reach {wanted:,} pairs, for lack of responses, "
                "and will have all that are possible."
            )
        taken, couples = np.sort(self._encode(self.existing)), cache(_list_couples)
        cells = list(zip(starts.tolist(), self.sizes.tolist(), strict=True))
        spans, conditions = list(pairwise(first_cells.tolist())), self.condition.codes[starts[first_cells[:-1]]]
        chosen = [np.empty((0, 2), np.int64)]
        for condition in np.unique(conditions[lacking > 0]):
            present = np.unique(self.system.codes[self.condition.codes == condition])
            schedule = _Schedule(present.searchsorted(self.system.codes), len(present), random)
            schedule.count(self.existing[self.condition.codes[self.existing[:, 0]] == condition])
            for group in random.permutation(np.flatnonzero((conditions == condition) & (lacking > 0))).tolist():
                own = cells[slice(*spans[group])]
                free = np.concatenate([start + couples(size) for start, size in own])
                if len(taken):
                    codes = _number_couples(free, len(self.ids))
                    free = free[taken[taken.searchsorted(codes).clip(max=len(taken) - 1)] != codes]
                chosen.append(schedule.choose(free, lacking[group], repeats=len(own) > 1))
        return np.concatenate(chosen)

    def name(self, pairs: Positions) -> Iterator[str]:
        names = self.system.names
        return (name_pair(names[a], names[b]) for a, b in self.system.codes[pairs].tolist())

    def check(self, pairs: Positions) -> None:
        """Notices the pairs that no one can judge. Refuses any whose name another row of its cell has."""
        if odd := [name for name in self.system.names if name_pair("", "") in f" {name} "]:
            every = np.concatenate([self.existing, pairs])
            keys = {*zip(self.cells[every[:, 0]].tolist(), self.name(every), strict=True)}
            keys.update(zip(self.cells.tolist(), map(self.system.__getitem__, range(len(self.ids))), strict=True))
            if len(keys) < len(every) + len(self.ids):
                raise Refusal(f"The system {odd[0]!r} reads as a pair of others. Import it under a name without “vs”.")
        failed = self.failed[pairs].any(axis=1)
        if count := int(failed.sum()):
            self.notices.append(
                f"In {count_of(count, 'pair')} a generation failed. No one judges those: the side that failed loses, "
                "and two failures are a tie."
            )
        if count := int((self.blank[pairs].any(axis=1) & ~failed).sum()):
            self.notices.append(f"In {count_of(count, 'pair')} a response has no text. Import it, for raters to read.")


def _list_couples(size: int) -> Positions:
    return np.column_stack(np.triu_indices(size, 1))


def _number_couples(couples: Positions, size: int) -> Positions:
    return couples[:, 0] * size + couples[:, 1]


class _Schedule:
    """Whose turn it is to meet: those that have met least, and among them the next of a round-robin tournament.

    In each of its rounds a system plays once, so even a few pairs are spread over all systems, and link them.
    """

    def __init__(self, systems: Positions, size: int, random: np.random.Generator) -> None:
        self._systems, self._size, self._random = systems, size, random
        seats, rounds = random.permutation(size), size - 1 + size % 2
        low, high = np.minimum.outer(seats, seats), np.maximum.outer(seats, seats)
        # The circle method. Of an even number, the last seat meets whoever would sit the round out.
        turns = np.where(high == rounds, 2 * low, low + high) % rounds * size + low
        self._turns, self._lap = turns.ravel(), size * size

    def _find_matchups(self, pairs: Positions) -> Positions:
        return _number_couples(self._systems[pairs], self._size)

    def count(self, pairs: Positions) -> None:
        np.add.at(self._turns, self._find_matchups(np.sort(pairs, axis=1)), self._lap)

    def choose(self, free: Positions, number: int, *, repeats: bool) -> Positions:
        """With `repeats`, two systems may be there several times, and each further meeting waits for another lap."""
        if repeats:
            free = self._random.permutation(free)
            free = free[np.argsort(self._find_matchups(free), kind="stable")]
        matchups = self._find_matchups(free)
        turns = self._turns[matchups]
        if repeats:
            turns += (np.arange(len(free)) - matchups.searchsorted(matchups)) * self._lap
        first = turns.argpartition(number - 1)[:number]  # no two turns are equal
        np.add.at(self._turns, matchups[first], self._lap)
        return np.asarray(free[first])


def _check_systems(names: list[str]) -> None:
    if len(names) < 2:
        held = f"only the responses of {names[0]}" if names else "no responses yet"
        raise Refusal(f"A pair needs two systems, and this study has {held}. Import each system’s responses first.")
    if len(names) > MOST_SYSTEMS:
        raise Refusal(
            f"This study has {len(names):,} systems, and at most {MOST_SYSTEMS:,} can be paired. "
            "Check that the right column was imported as the system."
        )


def _check_count(count: int) -> None:
    if count > MOST_PAIRS:
        raise Refusal(
            f"That would make {count:,} pairs, and at most {MOST_PAIRS:,} are made at once. Ask for a few ",
            Option("with --per-item N.", "under “Pairs for each item”."),
        )


def _store(
    study: Study, pool: _Pool, pairs: Positions, paired: PairingSummary, title: str, by: User | None, progress: Progress
) -> Import:
    record = Import(
        study=study,
        files=[{"name": title, "roles": {}, "attributes": [], "rows": paired.new}],
        summary={"counts": {"pairs": {"new": paired.new}}, "notices": paired.notices, "seed": paired.seed},
        actor=by.username if by else "",
    )
    with staging(record):
        with writing_in_bulk():
            rows = track(_list_rows(record, pool, pairs), "Storing", len(pairs), progress)
            note_growth(Response, BatchWriter(study).write(rows, partial(insert_rows, Response, _COLUMNS.split())))
        with changing(study):
            record.published_at = timezone.now()
            record.save(update_fields=["published_at"])
            log_event(study, by, "paired", f"{title}: {paired.new:,} new")
    return record


def _list_rows(record: Import, pool: _Pool, pairs: Positions) -> Iterator[tuple[Any, ...]]:
    """A pair takes the attributes on which its sides agree, such as a topic, so that scores can be split by them."""
    for start in range(0, len(pairs), MOST_ROWS):
        batch = pairs[start : start + MOST_ROWS]
        sides = Response.objects.filter(among(np.unique(pool.ids[batch]).tolist())).values_list("id", "attributes")
        attributes = {pk: json.loads(text) for rows in raw_batches(sides) for pk, text in rows}
        for row, name, (a, b) in zip(batch[:, 0].tolist(), pool.name(batch), pool.ids[batch].tolist(), strict=True):
            shared = {key: value for key, value in attributes[a].items() if attributes[b].get(key) == value}
            key = (int(pool.item_ids[row]), name, pool.condition[row], pool.repeat[row])
            yield (record.pk, record.study_id, *key, new_handle(), "", "", encode_json(shared), a, b)
