"""Compares the draft's labels with the stored ones, and keeps those to append."""

import json
from collections.abc import Iterator
from functools import cache

from annotation.codebook.pairs import join_orders
from annotation.importing.draft import DECISION, Codes, DraftAnswer, DraftPair, DraftRater, DraftResponse
from annotation.importing.findings import ImportSummary
from annotation.importing.plan import ImportPlan
from annotation.labels.ratings import is_current
from annotation.messages import Message, Option
from annotation.models import Decision, Pick, Rating, Standing, Study
from annotation.storage.bulk import raw_batches

Values = dict[str, str | None]
_TELL_APART = Message(
    " If this is another system's response, ",
    Option("add --set system=NAME", "type the system’s name under “Same for every row”"),
    ". If it is another version of the mapper, import it under a new name: a figure never mixes two.",
)
_TELL_ORDERS_APART = Message(
    " Those are in the stored order of the sides. Check that only verdicts with the row's side B shown first are ",
    Option("given as --swapped NAME=COL", "set to “A mapper’s swapped labels”"),
    ". If it is another version of the mapper, import it under a new name: a figure never mixes two.",
)


class Reviser:
    def __init__(self, study: Study, plan: ImportPlan, summary: ImportSummary) -> None:
        self._study, self._plan, self._counts = study, plan, summary.counts
        self._findings, self._name = plan.draft.findings, plan.draft.name_response
        self._on_pairs = study.codebook.on_pairs
        self._keys = [field.key for field in study.codebook.fields]
        # A label made with other codes no longer counts, so it is neither compared nor carried over.
        self._pooled = cache(study.pooling.keys)
        picks = Pick.objects.filter(round_id=plan.round.pk if plan.round else 0).values_list("response_id")
        self._picked = {pk for batch in raw_batches(picks) for (pk,) in batch}
        self._answers: dict[DraftAnswer, DraftAnswer] = {}

    def revise(self, rater: DraftRater) -> None:
        kept = DraftRater(rater.name, rater.version, rater.kind, rater.pk)
        if self._on_pairs:
            _turn_answers(rater)
        (self._revise_verdicts if self._on_pairs and rater.kind == "mapper" else self._revise_labels)(rater, kept)
        if kept.answers:
            self._plan.raters.append(kept)
            self._counts["raters"]["new"] += rater.kind != DECISION and not rater.pk

    def _revise_labels(self, rater: DraftRater, kept: DraftRater) -> None:
        decides = rater.kind == DECISION
        stored, in_round = (self._load_decisions(), set()) if decides else self._load_ratings(rater)
        ruled: dict[DraftResponse, Values] = {}
        for response, answer, place in self._gather(rater):
            old = stored.get(response.pk, {})
            if decides:
                if self._study.codebook.rules:  # a response's decisions may come one row at a time
                    self._enforce_rules(rater, response, answer, ruled.setdefault(response, dict(old)), place)
                    ruled[response].update(answer.values)
                self._revise_decisions(kept, response, answer, old, place)
                continue
            answer = self._enforce_rules(rater, response, answer, old, place)
            outcome, values = self._revise_rating(rater, response, answer, old, place)
            if self._plan.round and rater.kind == "coder":
                if response.pk not in self._picked:
                    unit = self._study.codebook.unit
                    remark = f"Ratings of {unit}s that the round {self._plan.round.name} did not draw, kept outside it"
                    self._findings.add_notice(remark, self._name(response))
                elif outcome != "unchanged" or response.pk not in in_round:
                    outcome = "filled" if outcome == "unchanged" else outcome
                    self._plan.slots[response.pk].append(kept)
            self._counts["ratings"][outcome] += 1
            if outcome != "unchanged":
                orders = {answer.order: values} if answer.order else None
                kept.add(response, self._restate(answer, values, orders), place)

    def _revise_verdicts(self, rater: DraftRater, kept: DraftRater) -> None:
        """A mapper has one rating of a pair, which holds its verdict in each order. Each order is revised by itself."""
        given: dict[DraftResponse, list[tuple[DraftAnswer, int]]] = {}
        for pair, answer, place in self._gather(rater, by_order=True):
            given.setdefault(pair, []).append((answer, place))
        stored = self._load_orders(rater)
        for pair, answers in given.items():
            old, failure = stored.get(pair.pk, ({}, ""))
            orders = dict(old)
            for answer, place in answers:
                _, orders[answer.order] = self._revise_rating(rater, pair, answer, old.get(answer.order, {}), place)
            # A verdict whose order is unknown, such as a wide export's, must be what the known orders come to.
            unordered = orders.pop("", {})
            joined = DraftAnswer(tuple(join_orders(orders).items()))
            _, values = self._revise_rating(rater, pair, joined, unordered, place)
            rest = {key: code for key, code in values.items() if key not in dict(joined.values)}
            outcome = (
                "new" if not old else "unchanged" if (orders | {"": rest} if rest else orders) == old else "filled"
            )
            self._counts["ratings"][outcome] += 1
            if outcome != "unchanged":
                failures = dict.fromkeys(answer.failure for answer, _ in answers if answer.failure)
                notes = dict.fromkeys(answer.note for answer, _ in answers if answer.note)
                answer = DraftAnswer((), "\n".join(failures) or failure, "\n\n".join(notes))
                kept.add(pair, self._restate(answer, values, orders), place)

    def _load_orders(self, rater: DraftRater) -> dict[int, tuple[dict[str, Values], str]]:
        """By pair id, the mapper's current values in each order, and its failure. Under "" are those of no order."""

        @cache
        def parse(values: str, text: str | None, version: int) -> dict[str, Values]:
            orders = json.loads(text or "{}")
            ordered = join_orders(orders)
            orders[""] = {key: code for key, code in json.loads(values).items() if key not in ordered}
            pooled = {
                order: {k: v for k, v in own.items() if k in self._pooled(version)} for order, own in orders.items()
            }
            return {order: own for order, own in pooled.items() if own}

        ratings = Rating.objects.filter(is_current(self._study), rater_id=rater.pk, standing=Standing.INDEPENDENT)
        query = ratings.values_list("response_id", "failure", "values", "orders", "version_id")
        return {pk: (parse(*parts), failure) for batch in raw_batches(query) for pk, failure, *parts in batch}

    def _load_ratings(self, rater: DraftRater) -> tuple[dict[int, Values], set[int]]:
        """The rater's current values by response id, and the responses rated within the import's round."""

        @cache
        def parse(text: str, version: int) -> Values:
            return {key: code for key, code in json.loads(text).items() if key in self._pooled(version)}

        ratings = Rating.objects.filter(rater_id=rater.pk, standing=Standing.INDEPENDENT)
        current = ratings.filter(is_current(self._study)).values_list("response_id", "values", "version_id")
        stored = {pk: parse(text, version) for batch in raw_batches(current) for pk, text, version in batch}
        if not self._plan.round:
            return stored, set()
        in_round = ratings.filter(round=self._plan.round).values_list("response_id")
        return stored, {pk for batch in raw_batches(in_round) for (pk,) in batch}

    def _load_decisions(self) -> dict[int, Values]:
        stored: dict[int, Values] = {}
        shared: dict[tuple[object, ...], Values] = {}
        query = Decision.objects.filter(version__study=self._study).order_by("id")
        for batch in raw_batches(query.values_list("response_id", "field", "code", "version_id")):
            for pk, key, code, version in batch:
                if key in self._pooled(version):
                    values = {**stored.get(pk, {}), key: code}
                    stored[pk] = shared.setdefault(tuple(values.items()), values)
        return stored

    def _gather(self, rater: DraftRater, *, by_order: bool = False) -> Iterator[tuple[DraftResponse, DraftAnswer, int]]:
        """One answer a response, or an order of a pair; for decisions one a row, because each has its own reason."""
        firsts: dict[object, int] = {}
        for index, response in enumerate(rater.responses):
            response = response.joined or response
            first = firsts.setdefault((response, rater.answers[index].order) if by_order else response, index)
            if first == index:
                if rater.kind == DECISION:
                    yield response, rater.answers[index], rater.places[index]
                continue
            earlier, later = rater.answers[first], rater.answers[index]
            values = dict(earlier.values)
            added = tuple((key, code) for key, code in later.values if values.get(key) is None)
            for key, code in later.values:
                if code and values.get(key) not in (None, code):
                    self._findings.add_repeat(
                        response.item.key,
                        f"{rater.name} labels {self._name(response)} "
                        f"{code!r} here and {values[key]!r} at "
                        f"{self._findings.where(rater.places[first])}{_name_terms(rater, first, index)}.",
                        " Keep one of the two.",
                        rater.places[index],
                        _name_role(rater, later),
                    )
            if rater.kind == DECISION and added:
                yield response, later._replace(values=added), rater.places[index]
            merged = DraftAnswer((), earlier.failure or later.failure, earlier.note or later.note, earlier.round)
            rater.answers[first] = self._restate(
                merged._replace(order=earlier.order or later.order), values | dict(added)
            )
        for index in firsts.values() if rater.kind != DECISION else ():
            response = rater.responses[index]
            yield response.joined or response, rater.answers[index], rater.places[index]

    def _enforce_rules(
        self, rater: DraftRater, response: DraftResponse, answer: DraftAnswer, old: Values, place: int
    ) -> DraftAnswer:
        """People's labels that break a rule refuse the file. A mapper's become failures."""
        codebook = self._study.codebook
        broken = [rule for rule in codebook.rules if rule.is_broken_by(old | dict(answer.values))]
        if not broken:
            return answer
        words = " ".join(rule.describe(codebook.field) for rule in broken)
        if rater.kind != "mapper":
            self._findings.add_problem(f"the labels of {response.title} break a rule. {words}", place, rater.role)
            return answer
        self._findings.add_notice(f"Labels of {rater.name!r} that break a rule, recorded as failures", response.title)
        keys = {key for rule in broken for key in rule.keys}
        values = tuple((key, None if key in keys else code) for key, code in answer.values)
        return answer._replace(values=values, failure=f"The labels break a rule. {words}")

    def _revise_rating(
        self, rater: DraftRater, response: DraftResponse, answer: DraftAnswer, old: Values, place: int
    ) -> tuple[str, Values]:
        if not old:
            return "new", dict(answer.values)
        values, outcome = dict(old), "unchanged"
        for key, code in answer.values:
            if old.get(key) is None:
                values[key] = code
            elif code is None:
                self._findings.add_notice(
                    f"Failures of {rater.name!r} left out, as it has a label", self._name(response)
                )
            elif code != old[key] and rater.kind == "mapper":
                cause = f"the mapper {rater.name!r} already labelled {self._name(response)} {old[key]!r}, not {code!r}."
                remedy = _TELL_ORDERS_APART if self._on_pairs else _TELL_APART
                self._findings.add_problem(cause + remedy, place, _name_role(rater, answer))
            elif code != old[key]:
                values[key], outcome = code, "revised"
                remark = f"Labels of {rater.name!r} that replace earlier ones"
                self._findings.add_notice(remark, f"{self._name(response)} from {old[key]} to {code}")
        return "filled" if outcome == "unchanged" and values != old else outcome, values

    def _revise_decisions(
        self, kept: DraftRater, response: DraftResponse, answer: DraftAnswer, old: Values, place: int
    ) -> None:
        changed = {key: code for key, code in answer.values if old.get(key) != code}
        self._counts["decisions"]["unchanged"] += len(answer.values) - len(changed)
        for key, code in changed.items():
            self._counts["decisions"]["revised" if key in old else "new"] += 1
            if key in old:
                example = f"{self._name(response)} from {old[key]} to {code}"
                self._findings.add_notice("Decisions that replace earlier ones", example)
        if changed:
            kept.add(response, self._restate(answer, changed), place)

    def _restate(self, answer: DraftAnswer, values: Values, orders: dict[str, Values] | None = None) -> DraftAnswer:
        failure = (answer.failure or "The mapper gave no label.") if None in values.values() else ""
        each = tuple((order, self._list_codes(orders[order])) for order in sorted(orders)) if orders else ()
        answer = DraftAnswer(self._list_codes(values), failure, answer.note, answer.round, (), answer.order, each)
        return self._answers.setdefault(answer, answer)

    def _list_codes(self, values: Values) -> Codes:
        return tuple([(key, values[key]) for key in self._keys if key in values])


def _is_turned(response: DraftResponse) -> bool:
    return isinstance(response, DraftPair) and response.turned


def _turn_answers(rater: DraftRater) -> None:
    """From each row's own sides to the stored ones."""
    turn = cache(DraftAnswer.turn)
    for index, pair in enumerate(rater.responses):
        if _is_turned(pair):
            rater.answers[index] = turn(rater.answers[index])


def _name_terms(rater: DraftRater, *indexes: int) -> str:
    return ", once the sides are put in one order" if any(_is_turned(rater.responses[n]) for n in indexes) else ""


def _name_role(rater: DraftRater, answer: DraftAnswer) -> str:
    """A mapper's verdict on a pair may be from either of two columns, so a message names neither."""
    return f"verdicts of {rater.name}" if answer.order else rater.role
