"""How figures are named and written, on pages and in the terminal."""

from collections.abc import Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from scoring.figures.rows import Row
    from scoring.stats.estimation import Estimate

UNCHECKED = "Not checked"
COEFFICIENTS = {
    "agreement": ("Raw agreement", "How often two raters chose the same label, with no allowance for chance."),
    "cohen_kappa": ("Cohen's kappa", "Agreement beyond chance, for two raters: 1 is perfect, 0 is no better."),
    "weighted_kappa": ("Weighted kappa", "Cohen's kappa, where a near miss costs less than a far one (quadratic)."),
    "fleiss_kappa": ("Fleiss' kappa", "Agreement beyond chance, for any number of raters."),
    "alpha": ("Krippendorff's alpha", "Agreement beyond chance, allowing for gaps. 0.8 is a usual bar."),
    "alpha_ordinal": ("Ordinal alpha", "Krippendorff's alpha, where a near miss costs less than a far one."),
    "ac1": ("Gwet's AC1", "Like kappa, but it does not sink when one label is much the most common."),
    "ac2": ("Gwet's AC2", "AC1, where a near miss costs less than a far one (quadratic)."),
}


def write_value(value: float, unit: str) -> str:
    """Rounding never makes a figure look perfect, or like nothing at all."""
    if unit == "count":
        return f"{value:,.0f}"
    if unit == "seconds":
        return f"{value:,.1f} s"
    if unit == "points":
        return f"{100 * value:+.1f}" if abs(value) > 1e-9 else "0.0"
    if unit != "share":
        return ">0.999" if 0.9995 <= value < 1 - 1e-9 else f"{value:z.3f}"
    if 1e-9 < value < 0.0005:
        return "<0.1%"
    return ">99.9%" if 0.9995 <= value < 1 - 1e-9 else f"{value:z.1%}"


def write_interval(low: float | None, high: float | None, unit: str) -> str:
    return "" if low is None or high is None else f"{write_value(low, unit)} to {write_value(high, unit)}"


def list_some(names: Iterable[str], limit: int = 6) -> str:
    distinct = list(dict.fromkeys(names))
    return ", ".join(distinct[:limit]) + (f" and {len(distinct) - limit:,} more" if len(distinct) > limit else "")


def write_estimate(figure: "Estimate | Row", unit: str, before_interval: str = "") -> str:
    """The value, with any interval in brackets."""
    if figure.value is None:
        return "undefined"
    interval = write_interval(figure.low, figure.high, unit)
    return write_value(figure.value, unit) + (f" ({before_interval}{interval})" if interval else "")
