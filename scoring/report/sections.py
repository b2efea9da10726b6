"""The report's tables and charts. Each caption says whose labels it is from, and which responses it covers."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from annotation.blinding import blind
from annotation.labels import FAILED, MISSING
from annotation.names import FINAL
from scoring.analyses.audit import Audit
from scoring.analyses.measures import CRITERIA
from scoring.analyses.mix_tables import plot_mix
from scoring.analyses.scores import HEADLINE, read_confusions
from scoring.display.charts.leaderboard import draw_leaderboard
from scoring.display.charts.matrix import draw_matrix
from scoring.display.table import NOISE, Content, Line, Table
from scoring.figures.agreement import BRIEF
from scoring.figures.corrected import Leaderboard
from scoring.figures.rows import POOLED, Figures, Place, Results, Row
from scoring.report.analyses import Analyses, for_new_cases, is_adjusted, represents
from scoring.report.findings import doubt_board, find_sign, in_points, lead_with_weights
from scoring.stats.agreement import COEFFICIENTS

EXAMPLES = 10
COLUMNS = 5  # what fits across a page
NEW_CASES = "with 95% intervals for new cases"
_LABEL_FREE = ("overlap", "ratio", "mean")


class Sheet(Table):
    """A table that may be read apart from the report."""

    def __init__(self, name: str, caption: str, labels: str, columns: Sequence[str], lines: Sequence[Line]) -> None:
        super().__init__(caption, columns, lines, name=name)
        self.labels = labels


@dataclass(frozen=True)
class Chart:
    name: str
    svg: str


@dataclass(frozen=True)
class Example:
    caption: str
    prompt: str
    response: str


@dataclass
class Section:
    """Shown in the order of these attributes."""

    title: str
    caution: str = ""
    paragraphs: list[str] = field(default_factory=list)
    tables: list[Sheet] = field(default_factory=list)
    charts: list[Chart] = field(default_factory=list)
    examples: list[Example] = field(default_factory=list)

    def __bool__(self) -> bool:
        return bool(self.paragraphs or self.tables or self.charts)


class Layout:
    """`extra` takes what would only repeat the report, or does not stand for the whole. It is written as files."""

    def __init__(self, analyses: Analyses, *, examples: bool) -> None:
        self.analyses, self.scope, self.counted = analyses, analyses.scope, f"{analyses.noun.capitalize()}s"
        self.results, self.extra, self.supporting = (
            Section("Results", doubt_board(analyses)),
            Section(""),
            list[Section](),
        )
        if analyses.board:
            self.add_leaderboard()
        for title in sorted(analyses.corrections, key=lambda title: title != analyses.mapper):
            self.add_correction(title)
        for source in analyses.scores:
            self.add_scores(source)
        for index, names in enumerate(analyses.measures):
            self.add_measures(names, leading=not index)
        for index, source in enumerate(analyses.mixes):
            self.add_mix(source, leading=not index)
        self.add_coders()
        for title in analyses.mappers:
            self.add_audit(title, examples=examples)
        self.add_coverage()

    def begin(self, title: str, shown: bool = True) -> Section:
        self.supporting += [Section(title)] * shown
        return self.supporting[-1] if shown else self.extra

    def note(self, labels: str) -> str:
        return f"Labels: {labels}. Scope: {self.scope.coverage}."

    def add(
        self, section: Section, name: str, caption: str, labels: str, columns: Sequence[str], lines: Sequence[Line]
    ) -> None:
        if lines:
            section.tables.append(
                Sheet(name, f"{caption.removesuffix('.')}. {self.note(labels)}", labels, columns, lines)
            )

    def add_leaderboard(self) -> None:
        analyses, board, caution = self.analyses, self.analyses.board, self.results.caution
        mixed, labels = len(analyses.ranked) < len(board), analyses.name_kind(board[0].kind)
        labels += ", except where a line says otherwise" * mixed
        columns: dict[str, list[Content]] = {"System": [entry.place for entry in board]}
        if mixed:
            columns["From"] = [analyses.name_kind(entry.kind) for entry in board]
        names = dict(columns)
        columns[self.counted] = [entry.rows["accuracy"].total for entry in board]
        if board[0].kind != "mapper" and not analyses.coded_in_full:
            columns["Coded by people"] = [None if e.kind == "mapper" else e.rows["accuracy"].n for e in board]
        columns |= {
            each.title: [e.rows[each.key] for e in board] for each in analyses.statistics if each.key in HEADLINE
        }
        caption = f"Leaderboard, {NEW_CASES}."
        if analyses.mapper and analyses.source != FINAL and not analyses.coded_in_full:
            checks = analyses.check(analyses.mapper)
            found = [checks.get(Place(entry.place.system)) for entry in board]
            columns["Mapper agrees with people"] = [own["agreement"] if own else "not checked" for own in found]
            ways = ["design-weighted"] * bool(analyses.audits[analyses.mapper].sample.weighted)
            ways += ["over all conditions"] * any(entry.place.condition for entry in board)
            caption += f" Agreement is {', '.join(ways)}." * bool(checks and ways)
        self.add(
            self.results,
            "leaderboard",
            f"{caption} {caution}".strip(),
            labels,
            [*columns],
            [*zip(*columns.values(), strict=True)],
        )
        rates = [each for each in analyses.statistics if each.key not in HEADLINE]
        for number, start in enumerate(range(0, len(rates), COLUMNS - 1), 1):
            part = rates[start:][: COLUMNS - 1]
            lines = [
                [*own, *(e.rows[each.key] for each in part)] for e, *own in zip(board, *names.values(), strict=True)
            ]
            caption = f"The leaderboard’s rates, {NEW_CASES}. {caution}".strip()
            self.add(
                self.results,
                f"leaderboard-rates-{number}",
                caption,
                labels,
                [*names, *(each.title for each in part)],
                lines,
            )

    def add_correction(self, title: str) -> None:
        analyses, name, results = self.analyses, self.analyses.name(title), self.analyses.corrections[title]
        corrected, accuracy = bool(analyses.count_corrected(title)), results.boards["accuracy"]
        section = self.begin(f"Scores from {name}, before and after correction", corrected)
        labels = f"{name} and people’s final labels"
        chart = Chart(f"leaderboard-{title}", draw_leaderboard(accuracy, self.note(labels)))
        (self.results if corrected and title == analyses.mapper else section).charts.append(chart)
        columns = ["System", "Coded", "Mapper only", "People only", "Corrected"]
        worth = any(row.worth is not None for row in results.rows)
        columns += ["Worth"] * worth
        gloss = ". Worth is the labels that people alone would need, in place of those coded" * worth
        for key in HEADLINE:
            caption, lines = (
                f"{results.boards[key].statistic.title}, {NEW_CASES}{gloss}",
                _list_sides(results.boards[key], worth),
            )
            self.add(section, f"{key}-{title}", caption, labels, columns, lines)
        rates = [
            [board.statistic.title, *line]
            for key, board in results.boards.items()
            if key not in HEADLINE
            for line in _list_sides(board, worth)
        ]
        self.add(section, f"rates-{title}", f"Rates, {NEW_CASES}{gloss}", labels, ["Rate", *columns], rates)
        averages: list[Line] = [
            [board.statistic.title + ", points" * (board.average.unit == "share"), in_points(board.average)]
            for board in results.boards.values()
        ]
        caption = "Average correction over the systems that have one, with 95% intervals for these items"
        self.add(
            section, f"average-correction-{title}", caption, labels, ["Metric", "Corrected less mapper only"], averages
        )
        if corrected:
            self.add_pairs(section, title)

    def add_pairs(self, section: Section, source: str) -> None:
        analyses, corrected = self.analyses, bool(self.analyses.count_corrected(source))
        rows, lines = [in_points(row) for row in analyses.compare(source).rows], list[Line]()
        for row in rows:
            first, new = Place(row.system, row.condition).name, for_new_cases(row)
            higher = ["no difference shown", f"{first} is higher", f"{row.versus} is higher"]
            lines.append([first, row.versus, new, higher[find_sign(new)] if new.low is not None else "no interval"])
            if corrected:
                gap = row.mapper_difference or 0
                order = f"tied by the mapper; {higher[find_sign(row)]}" if abs(gap) < NOISE else row.verdict
                lines[-1] = [*lines[-1], row, row.amend(value=gap, low=None, high=None), order]
        columns = ["System", "Minus", "Difference for new cases, points", "On new cases"]
        columns += [
            "Difference for these items, points",
            "Mapper’s difference, points",
            "Mapper’s order on these items",
        ] * corrected
        adjusted = ", adjusted for the number of pairs (Bonferroni)" * any(map(is_adjusted, rows))
        caption = f"Paired differences in accuracy, with 95% intervals{adjusted}"
        self.add(section, f"pairs-{source}", caption, analyses.name_labels(source, corrected=corrected), columns, lines)

    def add_scores(self, source: str) -> None:
        """Uncorrected scores from one source, with each system's gold-by-label matrix."""
        analyses, field = self.analyses, self.scope.field
        places = [own for own in analyses.scores[source].by_place().values() if own.find("accuracy")]
        accuracies = [own["accuracy"] for own in places]
        published = bool(analyses.board) and source == analyses.source and analyses.board[0].kind != "corrected"
        labels = analyses.name_labels(source) + _qualify(accuracies)
        section = self.begin(f"Scores from {labels}", source != FINAL or published or any(map(represents, accuracies)))
        if source in analyses.compared and not analyses.count_corrected(source):
            self.add_pairs(section, source)
        repeats = published or analyses.count_corrected(analyses.mapper or "" if source == FINAL else source)
        home = self.extra if repeats and not any(own.place.group for own in places) else section
        for number, start in enumerate(range(0, len(analyses.statistics), COLUMNS), 1):
            part = analyses.statistics[start:][:COLUMNS]
            lines: list[Line] = [[own.place, own["accuracy"].n, *(own[each.key] for each in part)] for own in places]
            columns = ["System", self.counted, *(each.title for each in part)]
            self.add(home, f"scores-{source}-{number}", f"Scores, {NEW_CASES}", labels, columns, lines)
        names = [field.title_of(code) for code in field.outcomes]
        for own in (own for own in places if not own.place.group):
            if not (cells := read_confusions(field, own)):
                continue
            weighted, name = own["accuracy"].numerator is None, own.place.name
            amounts = [[(c.value or 0) * c.n if weighted else c.numerator or 0 for c in row] for row in cells]
            sides, note = (
                ("Gold", "Label" + ", % of the row" * weighted),
                self.note(analyses.name_labels(source) + _qualify([own["accuracy"]])),
            )
            svg = draw_matrix(name, sides, names[:-1], names, amounts, shares=weighted, note=note)
            section.charts.append(Chart(f"confusion-{source}-{name}", svg))

    def add_measures(self, names: tuple[str, ...], *, leading: bool) -> None:
        analyses, results, stem = self.analyses, self.analyses.measures[names], "-".join(names)
        places = [own for place, own in results.by_place().items() if place.system]
        shown = leading or names != (FINAL,) or any(map(represents, results.rows))
        section = self.begin(f"Measures from {analyses.name_labels(*names)}", shown)
        for measure in analyses.ledger.codebook.measures:
            rows, free = [own[measure.key] for own in places], measure.kind in _LABEL_FREE
            if all(row.value is None for row in rows):
                continue
            parts = {"rank": "Rank", "unadjusted": "Accuracy on the same responses", "rank_unadjusted": "Rank by that"}
            parts = parts if measure.kind == "trap_adjusted_accuracy" else {}
            lines: list[Line] = [
                [own.place, row.n, row.total, row, *(own.find(measure.key, part) for part in parts)]
                for own, row in zip(places, rows, strict=True)
            ]
            columns = [
                "System",
                self.counted,
                "Of",
                measure.title + ", points" * (rows[0].unit == "points"),
                *parts.values(),
            ]
            labels = "none needed" if free else analyses.name_labels(*names) + _qualify(rows)
            caption = f"{measure.title}, {NEW_CASES}. {measure.definition}".strip()
            self.add(
                self.extra if free and not leading else section,
                f"measure-{measure.key}-{stem}",
                caption,
                labels,
                columns,
                lines,
            )
        self.add_criteria(section if leading else self.extra, results, stem)

    def add_criteria(self, section: Section, results: Results, stem: str) -> None:
        lines: list[Line] = []
        for row in (row for row in results.rows if row.key.under[:1] == (CRITERIA,) and row.n):
            if not (mapper := row.key.under[2:]) or mapper[0] in self.analyses.mappers:
                who = f"{self.analyses.name(mapper[0])} against final labels" if mapper else "Coder against coder"
                lines.append([f"{who}: {COEFFICIENTS[row.key.name].title}", row.n, row])
        caption = f"Agreement over all criteria, without design weights, {NEW_CASES}"
        self.add(
            section, f"criteria-{stem}", caption, "as each line says", ["Raters", "Grades compared", "Value"], lines
        )

    def add_mix(self, source: str, *, leading: bool) -> None:
        analyses, mix = self.analyses, self.analyses.mixes[source]
        first, by = mix.find(mix.labels[0], None), f", by {analyses.mix_by}" * bool(mix.groups)
        labels = analyses.name_labels(source, corrected=mix.corrected) + _qualify([first]) * (source == FINAL)
        title, everything = f"Shares of {mix.field.key}", f"All {analyses.noun}s"
        section = self.begin(f"{title} from {labels}", leading or source != FINAL or represents(first))
        groups = [None, *mix.groups]
        for number, start in enumerate(range(0, len(groups), COLUMNS - 1) if leading else (), 1):
            part = groups[start:][: COLUMNS - 1]
            columns = [f"{group or everything} ({mix.find(mix.labels[0], group).total:,})" for group in part]
            lines: list[Line] = [[label.title, *(mix.find(label, group) for group in part)] for label in mix.labels]
            caption = f"{title}{by}, {NEW_CASES}. Headings give the number of {analyses.noun}s. {self.results.caution}"
            self.add(
                self.results if number <= 2 else section,
                f"shares-{number}",
                caption.strip(),
                labels,
                ["Label", *columns],
                lines,
            )
        lines = [
            [group or everything, label.title, *(mix.find(label, group, suffix) for suffix in mix.variants)]
            for group in groups
            for label in mix.labels
        ]
        columns = ["Group", "Label", *(each or "Share" for each in mix.variants.values())]
        both = labels + f"; and {analyses.name_labels(source)}" * mix.corrected
        home = self.extra if leading and not mix.corrected else section
        self.add(home, f"mix-{source}", f"{title}{by}, {NEW_CASES}", both, columns, lines)
        chart = Chart(f"mix-{source}", plot_mix(replace(mix, heading=[f"{title}{by}. {self.note(labels)}"])))
        (self.results if leading else section).charts.append(chart)

    def add_variants(self, section: Section, name: str, caption: str, labels: str, pooled: Figures) -> None:
        """A line for each coefficient: design-weighted, as coded, and on targeted responses."""
        kinds = {
            "Design-weighted": pooled.under("weighted"),
            "As coded": pooled,
            "Targeted responses": pooled.under("targeted"),
        }
        kinds = {
            title.replace("responses", self.counted.lower()): own
            for title, own in kinds.items()
            if (raw := own.find("agreement")) and raw.n
        }
        lines: list[Line] = [
            [each.title, *rows]
            for key, each in COEFFICIENTS.items()
            if any(rows := [f.find(key) for f in kinds.values()])
        ]
        counts = ", ".join(f"{own['agreement'].n:,} {title.lower()}" for title, own in kinds.items())
        self.add(section, name, f"{caption} (n = {counts}), {NEW_CASES}", labels, ["Coefficient", *kinds], lines)

    def add_coefficients(
        self, section: Section, name: str, caption: str, labels: str, kind: str, named: dict[str, Figures]
    ) -> None:
        keys = [key for key in BRIEF if any(own.find(key) for own in named.values())]
        weighted = [title for title, own in named.items() if "weighted" in own.prefix]
        partly = len(weighted) < len(named)
        lines: list[Line] = [
            [title + " (design-weighted)" * (partly and title in weighted), own["agreement"].n, *map(own.find, keys)]
            for title, own in named.items()
        ]
        caption = f"{caption} by {kind.lower()}{', design-weighted' * (not partly)}, {NEW_CASES}"
        self.add(
            section, name, caption, labels, [kind, self.counted, *(COEFFICIENTS[key].title for key in keys)], lines
        )

    def add_coders(self) -> None:
        ledger, fields, key = self.scope.ledger, self.analyses.between_coders, self.scope.field.key
        section, labels = self.begin("Agreement between coders", bool(fields)), "coders’ independent ratings"
        if key in fields:
            self.add_variants(section, "coder-agreement", f"Agreement between coders on {key}", labels, fields[key])
        if set(fields) - {key}:
            named = {key: lead_with_weights(own) for key, own in fields.items()}
            self.add_coefficients(
                section, "coder-agreement-by-field", "Agreement between coders", labels, "Field", named
            )
        given = ledger.sparse_labels([self.scope.field], ledger.coders)
        counts = np.bincount(
            given.raters[(given.values >= 0) & self.scope.answered[given.rows]], minlength=len(ledger.coders)
        )
        volumes: list[Line] = [
            [ledger.title(coder), n] for coder, n in zip(ledger.coders, counts.tolist(), strict=True) if n
        ]
        self.add(section, "coders", f"Coders of {key}", labels, ["Coder", f"{self.counted} rated"], volumes)

    def add_audit(self, title: str, *, examples: bool) -> None:
        analyses, audit, name = self.analyses, self.analyses.audits[title], self.analyses.name(title)
        field, labels, places = audit.sample.field, f"{name} against people’s final labels", analyses.check(title)
        section = self.begin(f"Audit of {name}")
        if fields := analyses.checked_fields.get(title):
            self.add_coefficients(section, f"audit-by-field-{title}", "Agreement", labels, "Field", fields)
        if POOLED not in places:
            return
        section.examples += self.pick_examples(audit) if examples else []
        # A judge's audit is of one criterion, which says little of the others.
        section = section if title in analyses.scorers else self.extra
        lead, pooled, about = places.pop(POOLED), audit.results.by_place()[POOLED], f"Agreement on {field.key}"
        self.add_variants(section, f"audit-{title}", about, labels, pooled)
        bounds: list[Line] = [
            [r.title, r] for key in ("agreement", "cohen_kappa") for r in lead.find_bounds(lead.find(key))
        ]
        self.add(
            section,
            f"audit-bounds-{title}",
            f"{about}, if every open dispute went one way",
            labels,
            ["Measure", "Value"],
            bounds,
        )
        if len(audit.results.by_place()) > 2:
            named = {place.name: own for place, own in places.items()}
            self.add_coefficients(section, f"audit-by-system-{title}", about, labels, "System", named)
        rows = [lead.find("held_out_coder"), lead.find("held_out_mapper")]
        rows += [pooled.find(key) for key in ("alt_test_winning_rate", "alt_test_advantage")]
        rows += [in_points(pooled["system_gap"])]
        tests: list[Line] = [
            [r.title + ", points" * (r.unit == "points"), r] for r in rows if r and r.value is not None
        ]
        caption = f"Further tests of the mapper on {field.key}, {NEW_CASES}"
        self.add(
            section,
            f"audit-tests-{title}",
            caption,
            f"{name}, coders’ ratings and final labels",
            ["Measure", "Value"],
            tests,
        )
        names, counts = [field.title_of(code) for code in field.outcomes], audit.confusion().astype(int).tolist()
        svg = draw_matrix(
            f"{field.key}, as coded", ("Final label", "Mapper"), names, names, counts, note=self.note(labels)
        )
        section.charts.append(Chart(f"audit-{title}", svg))

    def pick_examples(self, audit: Audit) -> list[Example]:
        scope, sample, responses = self.scope, audit.sample, self.scope.ledger.responses
        wrong = np.flatnonzero(scope.answered & sample.compared & (sample.labels != sample.finals))
        rows = np.random.default_rng(scope.design.seed).permutation(wrong)[:EXAMPLES].tolist()
        views = blind(scope.ledger.study, responses.ids[rows].tolist())
        names = [sample.field.title_of(code) for code in sample.field.outcomes]
        return [
            Example(
                ("People" if self.analyses.noun == "prompt" else f"{responses.system[row]}: people")
                + f" chose {names[sample.finals[row]]}, the mapper {names[sample.labels[row]]}",
                views[responses.ids[row]].prompt,
                views[responses.ids[row]].response,
            )
            for row in rows
        ]

    def add_coverage(self) -> None:
        analyses, ledger, field = self.analyses, self.scope.ledger, self.scope.field
        responses, finals, section = ledger.responses, ledger.finals(field), self.begin("Coverage")
        prompts, answered = analyses.noun == "prompt", ~responses.failed
        columns = {self.counted: np.ones(len(responses), bool)}
        columns |= {} if prompts else {"Failed generations": responses.failed, "Without gold": ~self.scope.gold.given}
        columns |= {"Final labels": (finals.labels >= 0) & answered, "Open disputes": finals.disputed}
        groups = (
            self.scope.group_answers(analyses.mix_by)[bool(analyses.mix_by) :]
            if prompts
            else self.scope.group_systems()
        )
        named = {"All prompts" if group.place == POOLED else group.name: group.rows for group in groups}
        lines: list[Line] = [
            [name, *(int(mask[rows].sum()) for mask in columns.values())] for name, rows in named.items()
        ]
        kind = "Group" if prompts else "System"
        self.add(
            section,
            "coverage",
            f"{self.counted}, and their labels of {field.key}",
            "people’s final labels",
            [kind, *columns],
            lines,
        )
        failures: list[Line] = []
        for title in analyses.scorers:
            labels = ledger.labels(analyses.mappers[title], field)
            for name, rows in named.items():
                lacking = rows[(labels[rows] < 0) & answered[rows]]
                for gold in responses.gold.take(lacking).present():
                    own = labels[lacking[responses.gold.equals(gold)[lacking]]]
                    counts = (int((own == cause).sum()) for cause in (FAILED, MISSING))
                    failures.append([analyses.name(title), name, field.title_of(gold) or "none", *counts])
        caption, header = (
            f"{self.counted} without a mapper’s label of {field.key}",
            ["Mapper", kind, "Gold", "Failed", "Not mapped"],
        )
        self.add(section, "mapper-failures", caption, ", ".join(map(analyses.name, analyses.scorers)), header, failures)


def _list_sides(board: Leaderboard, worth: bool) -> list[Line]:
    lines: list[Line] = []
    for three in board.ranked:
        row, sides = three.corrected, map(for_new_cases, (three.mapper, three.people, three.corrected))
        # Beside a rate's worth, only the labels in its denominator count.
        coded = row.coded if worth and (row.coded or board.statistic.key not in HEADLINE) else row.n
        lines.append([row.place.name, coded, *sides, *[row.worth] * worth])
    return lines


def _qualify(rows: Sequence[Row]) -> str:
    """What a source's labels stand for, where they are not all there."""
    bases = {row.basis for row in rows if row.value is not None and row.complete is False} - {None, "all"}
    if bases == {"sample"}:
        return ", design-weighted"
    some = ", design-weighted where they are a finished random sample, else" if "sample" in bases else ","
    return f"{some} unweighted and not representative" * bool(bases)
