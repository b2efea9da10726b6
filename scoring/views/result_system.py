"""Rows of figures, arranged as one system's page."""

from collections.abc import Mapping
from typing import Any

from annotation.codebook import Field
from scoring.figures import Row
from scoring.figures.labels import LABEL_METRICS
from scoring.figures.rows import join_names
from scoring.figures.scores import describe_metrics
from scoring.results import Scope, score_systems
from scoring.stats.estimation import FEW_CASES
from scoring.views.result_tables import Cell, build_breakdown


def build_system(scope: Scope, names: list[str], system: str, by: str | None) -> dict[str, Any]:
    codebook = scope.ledger.codebook
    results = score_systems(scope, names, by=by, check=[], by_label=True, differences=True, system=system)
    wholes = [rows for (_, _, group), rows in results.by_place().items() if not group]
    metrics = describe_metrics(codebook)
    return {
        "breakdown": build_breakdown(scope, list(results.by_place().values())),
        "outcomes": [codebook.scored.title_of(code) for code in codebook.scored.outcomes],
        "matrices": [_build_matrix(codebook.scored, rows) for rows in wholes if rows["accuracy"].n],
        "differences": [line for rows in wholes for line in _list_differences(rows, list(metrics))],
        "warnings": results.warnings,
    }


def _build_matrix(field: Field, rows: Mapping[str, Row]) -> dict[str, Any]:
    lines = []
    for gold in field.codes:
        cells = [(Cell(rows[join_names("confusion", gold, label)]), label == gold) for label in field.outcomes]
        scores = [Cell(rows[f"{name}:{gold}"]) for name in LABEL_METRICS]
        lines.append({"title": field.title_of(gold), "cells": cells, "n": cells[0][0].row.n, "scores": scores})
    return {"row": rows["accuracy"], "weighted": rows["accuracy"].numerator is None, "lines": lines}


def _list_differences(rows: Mapping[str, Row], metrics: list[str]) -> list[dict[str, Any]]:
    """Conditions first: there are fewer of them."""
    prefix = "difference:accuracy:"
    others = [name.removeprefix(prefix) for name in rows if name.startswith(prefix)]
    return [
        {
            "row": rows[prefix + other],
            "cells": [(Cell(row := rows[f"difference:{key}:{other}"]), _is_clear(row)) for key in metrics],
        }
        for other in sorted(others, key=lambda other: other.startswith("system:"))
    ]


def _is_clear(row: Row) -> bool:
    if row.low is None or row.high is None or (row.cases or 0) < FEW_CASES:
        return False
    return row.low > 0 or row.high < 0
