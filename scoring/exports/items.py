"""What an item brings for its raters and its score: panels, a rubric and tags. With them, a table imports again."""

import json
from collections.abc import Collection
from typing import Any

from annotation.codebook.rubric import EXAMPLE_TAGS
from annotation.importing.draft import UNSTATED
from annotation.importing.options import PANEL_PREFIX
from annotation.labels.columns import Positions
from annotation.matching import fold_name
from annotation.models import Item, Response
from annotation.storage.bulk import among, raw_batches
from scoring.exports.selection import Selection

RUBRIC = "rubric"


class ItemColumns:
    def __init__(self, selection: Selection, taken: Collection[str]) -> None:
        """`taken` are the table's own columns. Attributes that were asked for have a column already."""
        codebook, options = selection.ledger.codebook, selection.options
        self._ids, self._with_text = selection.ledger.responses.ids, options.text
        self._has_rubric = bool(codebook.rubric)
        wanted = [panel.attribute for panel in codebook.panels if options.text] + [EXAMPLE_TAGS] * self._has_rubric
        own, asked = set(map(fold_name, taken)), set(map(fold_name, options.attributes or ()))
        self._attributes = {fold_name(name): name for name in wanted if fold_name(name) not in asked}
        self.names = [PANEL_PREFIX * (folded in own) + name for folded, name in self._attributes.items()]
        self.names += [RUBRIC] * self._has_rubric

    def read(self, batch: Positions) -> list[dict[str, Any]]:
        """Each response's cells, by the columns' names."""
        if not self.names:
            return [{}] * len(batch)
        responses = Response.everything.filter(among(self._ids[batch].tolist())).order_by("id")
        items = [pk for rows in raw_batches(responses.values_list("item_id")) for (pk,) in rows]
        query = Item.everything.filter(among(sorted(set(items)))).values_list("id", "attributes", "rubric")
        cells = {pk: self._spell(*map(json.loads, texts)) for rows in raw_batches(query) for pk, *texts in rows}
        return [cells[pk] for pk in items]

    def _spell(self, attributes: dict[str, Any], rubric: list[dict[str, Any]]) -> dict[str, Any]:
        folded = {fold_name(name): value for name, value in attributes.items()}
        hidden = {} if self._with_text else {"criterion": UNSTATED}
        criteria = [dict(sorted(each.items())) | hidden for each in rubric]  # PostgreSQL has its own order of keys
        cells = [*map(folded.get, self._attributes), *[criteria or None] * self._has_rubric]
        return dict(zip(self.names, cells, strict=True))
