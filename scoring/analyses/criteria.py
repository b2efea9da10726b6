"""Agreement over all criteria, as it stands beside a codebook's measures."""

import numpy as np

from annotation.names import FINAL
from annotation.text import count_of
from scoring.analyses.agreement import Raters, tabulate_coefficients
from scoring.analyses.scope import Scope
from scoring.analyses.sources import Sources
from scoring.analyses.units import CRITERIA, pool_criteria, read_units
from scoring.display.table import Table
from scoring.figures.rows import POOLED, Figures, Group, Key, Results

POOLED_COEFFICIENTS = ("agreement", "alpha", "ac1")


def agree_on_criteria(scope: Scope) -> Results:
    """Coder against coder, and each mapper that grades against final labels, without design weights."""
    ledger, results = scope.ledger, Results()
    if not (pooled := pool_criteria(ledger.codebook)):
        return results
    units = read_units(scope, pooled)
    sides: dict[tuple[str, ...], Sources] = {("coders",): {ledger.title(coder): coder for coder in ledger.coders}}
    for mapper in ledger.mappers:
        if (units.read([mapper]).values >= 0).any():
            sides["mapper", ledger.title(mapper)] = {ledger.title(mapper): mapper, FINAL: None}
    for prefix, sources in sides.items():
        raters = Raters(scope, sources, pooled)
        paired = np.flatnonzero(units.answered & (raters.rated.ratings.counts > 1))
        results.rows += [
            row.amend(
                key=Key(row.key.name, under=(CRITERIA, *prefix), escaped=True),
                title=f"{_name_raters(*prefix[1:])}: {row.title}",
                field=CRITERIA,
                total=len(np.unique(units.owners[paired])),
                open_disputes=None,
                source=None,
            )
            for row in raters.measure([Group(paired)], only=POOLED_COEFFICIENTS).rows
        ]
    if disputes := int((units.disputed & units.answered).sum()):
        results.warnings.append(
            f"{count_of(disputes, 'open dispute')} on criteria. Agreement with final labels leaves them out, "
            "so it may be too high."
        )
    return results


def _name_raters(mapper: str = "") -> str:
    return f"{mapper} against final" if mapper else "Coder against coder"


def tabulate_criteria(results: Results) -> Table:
    pooled = results.by_field().get(CRITERIA, {}).get(POOLED) or Figures(POOLED, {})
    prefixes = dict.fromkeys(key.under for key in pooled.rows if key.under[:1] == (CRITERIA,))
    lines = [(_name_raters(*prefix[2:]), pooled.under(*prefix)) for prefix in prefixes]
    return tabulate_coefficients("Agreement over all criteria", "Raters", lines)
