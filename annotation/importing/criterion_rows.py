"""A rubric study's file that has a criterion a row, as one that has a response a row."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property

from annotation.codebook import Codebook
from annotation.errors import Refusal
from annotation.importing.options import LONG_KEY, ROLES, ImportOptions, list_roles
from annotation.matching import fold_name, read_number
from annotation.messages import Option
from annotation.tables.cells import Cell, Remarks, is_own_export
from annotation.tables.nested import parse_nested
from annotation.tables.paths import ColumnIndex, ColumnPath, NoColumn
from annotation.tables.reading import Row, TableFile
from annotation.text import count_of, join_words, normalize

_TEXTS = (*ROLES["rubric"], "criterion", "criteria", "criterion_text", "rubric_item")
_POINTS, _GRADE = ("points", "weight"), "criteria_met"
# These tell responses apart even before they have a role, as while a study is proposed.
_TELLING = re.compile(
    r"(?:model|system|llm|agent|run|trial|seed|epoch|rater|annotator|coder)(?:_?name|_?id)?|(?:judge|grader)_(?:name|model)"
)
_ITEM_ID = re.compile(r"(?:question|example|task|sample|problem|conversation|case|doc)_?id")


def gather_criteria(table: TableFile, options: ImportOptions, codebook: Codebook) -> TableFile:
    """The table itself, if it has any other layout."""
    header = ColumnIndex(table)
    texts = [header.find(options.columns["rubric"])] if "rubric" in options.columns else []
    text = next(filter(None, [*texts, *map(header.recognise, _TEXTS)]), None)
    points = next(filter(None, map(header.recognise, _POINTS)), None)
    if not (text and points) or text.path or options.across:
        return table
    if is_own_export(table.columns) or all(map(header.recognise, LONG_KEY)):
        return table
    first = None
    with suppress(Refusal):  # which reading the rows will report
        first = next(filter(None, (cells[text.index] for _, cells in table.rows())), None)
    is_text = isinstance(first, str) and not first.lstrip().startswith(("[{", "{"))
    if not is_text or isinstance(parse_nested(first), list):
        return table
    return CriterionRows(table, options, codebook, {"criterion": text.index, "points": points.index})


class CriterionRows(TableFile):
    """`rubric` lists a response's criteria. Any other column that differs between them is a list in that order."""

    def __init__(self, table: TableFile, options: ImportOptions, codebook: Codebook, own: dict[str, int]) -> None:
        super().__init__(table.name, table.unit)
        self._table, self._options, self._names, self._header = table, options, list_roles(codebook), ColumnIndex(table)
        more = ("tags", _GRADE, "explanation") if self._header.recognise(_GRADE) else ("tags",)
        self._own = own | {key: column.index for key in more if (column := self._header.recognise(key))}
        others = (index for index, name in enumerate(table.columns) if name not in table.counters)
        self._kept = [index for index in others if index not in self._own.values()]
        self.columns = [*(table.columns[index] for index in self._kept), "rubric"]
        self.aliases = {fold_name(table.columns[self._own[key]]): "rubric" for key in self._own.keys() - {"tags"}}
        self.notices, self.missing = table.notices, table.missing

    def _find(self, role: str) -> list[ColumnPath]:
        with suppress(NoColumn):  # which the layout reports
            if role in self._options.columns:
                return self._header.require_several(self._options.columns[role])
        return list(filter(None, map(self._header.recognise, self._names[role])))[:1]

    def _match(self, names: re.Pattern[str]) -> list[ColumnPath]:
        return [self._header.require(name) for name in self._table.columns if names.fullmatch(fold_name(name))]

    def _group(self) -> list[list[Row]]:
        """Each response's rows, in the order in which its item's criteria first came."""
        item = self._find("item") or self._match(_ITEM_ID) + self._find("prompt")
        arm = [column for role in ("system", "condition", "repeat", "coder", "mapper") for column in self._find(role)]
        arm += self._match(_TELLING)
        items: dict[str, dict[str, dict[str, Row]]] = defaultdict(lambda: defaultdict(dict))
        for line, cells in self._table.rows():
            key, response = (repr([_strip(column.read(cells)) for column in group]) for group in (item, arm))
            if not (text := _strip(cells[self._own["criterion"]])):
                raise Refusal(f"{self.where(line)}: the criterion is blank. Fill it in, or remove the row.")
            if (earlier := items[key][response].setdefault(text, (line, cells)))[1] is not cells:
                remedy = Option("name it with --column, as item, system, repeat or coder", "give it its role")
                cause = f"{self._name_rows(line, earlier[0])} grade the same criterion of one response. "
                raise Refusal(cause, "Remove one or, if a column tells them apart, ", remedy, ".")
        groups = []
        for first, *others in (list(responses.values()) for responses in items.values()):
            for other in others:
                self._compare(first, other)
            groups += [[each[text] for text in first] for each in (first, *others)]
        return groups

    def _compare(self, first: dict[str, Row], other: dict[str, Row]) -> None:
        for text, (line, cells) in (first | other).items():
            if text not in first or text not in other:
                lacking = min(row[0] for row in (other if text in first else first).values())
                raise Refusal(
                    f"{self.where(line)}: this criterion is missing from the response to the same item at "
                    f"{self.unit} {lacking}. Spell it alike in both, or add its row there, with a blank grade."
                )
            if len({read_number(_strip(each[self._own["points"]])) for each in (cells, first[text][1])}) > 1:
                raise Refusal(f"{self._name_rows(line, first[text][0])} give one criterion different points. Keep one.")

    def _name_rows(self, line: int, other: int) -> str:
        return f"{self.where(min(line, other))} and {self.unit} {max(line, other)}"

    def _check_whole(self, groups: list[list[Row]]) -> None:
        """An id for each row would make each criterion a rubric of its own."""
        texts = [*self._find("prompt"), *self._find("response"), *self._find("system")]
        if self._find("prompt") and all(len(rows) == 1 for rows in groups):
            seen: dict[str, Row] = {}
            for line, cells in (rows[0] for rows in groups):
                other, earlier = seen.setdefault(repr([column.read(cells) for column in texts]), (line, cells))
                if earlier[self._own["criterion"]] != cells[self._own["criterion"]]:
                    remedy = Option("name it with --column item=COL", "set it to “Item id”")
                    cause = f"{self._name_rows(line, other)} are criteria of one response, under different ids. "
                    raise Refusal(cause, "If another column has the prompt's id, ", remedy, ".")

    @cached_property
    def _gathered(self) -> list[Row]:
        self._check_whole(groups := self._group())
        options, texts = self._options, {c.index: role for role in ("prompt", "response") for c in self._find(role)}
        graded = [*options.coders.values(), *options.mappers.values(), options.final, options.columns.get("label")]
        listed = {column.index for column in map(self._header.find, filter(None, graded)) if column}
        listed |= {index for index in self._kept if fold_name(self._table.columns[index]).split("_")[-1] == "met"}
        for rows, index in ((rows, index) for rows in groups for index in self._kept if index not in listed):
            lines = list({text: line for line, cells in rows if (text := _strip(cells[index]))}.values())
            if len(lines) > 1 and index in texts:
                cause = f"{self._name_rows(*lines[:2])} are criteria of one response, but differ in the {texts[index]}"
                raise Refusal(f"{cause}. Correct one, or add a column that tells them apart, such as system or repeat.")
            listed |= {index} if len(lines) > 1 else set()
        gathered: list[Row] = []
        for rows in groups:
            row: list[Cell] = []
            for index in self._kept:
                given = next((cells[index] for _, cells in rows if _strip(cells[index])), None)
                row.append([cells[index] for _, cells in rows] if given and index in listed else given)
            rubric = [{key: _read_part(key, cells[index]) for key, index in self._own.items()} for _, cells in rows]
            gathered.append((min(line for line, _ in rows), [*row, rubric]))
        names = join_words([repr(self._table.columns[index]) for index in self._own.values()])
        sizes = f"{count_of(sum(map(len, groups)), 'row')}, a criterion each, are read as {len(groups):,}"
        self.notices.append(f"{self.name}: its {sizes}, a response each, with {names} as the column 'rubric'.")
        return sorted(gathered, key=lambda row: row[0])

    def where(self, line: int) -> str:
        return self._table.where(line)

    def _read(self, remarks: Remarks) -> Iterator[Row]:
        yield from self._gathered


def _strip(cell: Cell) -> str:
    return normalize("NFC", str(cell or "").strip())


def _read_part(key: str, cell: Cell) -> Cell:
    return parse_nested(cell) if key == "tags" else cell
