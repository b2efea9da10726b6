"""A study's report: one HTML file, and its tables and figures as files of their own."""

from pathlib import Path

from django.conf import settings
from django.template.loader import render_to_string

from annotation.storage.outputs import write_text
from annotation.tables import safe_file_names
from scoring.report.building import Report, build_report
from scoring.report.parts import ReportOptions
from scoring.report.tables import write_csv, write_latex

__all__ = ["Report", "ReportOptions", "build_report", "render_report", "write_assets"]


def render_report(report: Report) -> str:
    style = (settings.TEMPLATES_FOLDER / "report" / "report.css").read_text(encoding="utf-8")
    return render_to_string("report/report.html", {"report": report, "style": style})


def write_assets(report: Report, folder: Path) -> list[Path]:
    """Each table as CSV and LaTeX, each figure as SVG, and the methods as text."""
    tables = [table for section in report.sections for table in section.tables]
    figures = [figure for section in report.sections for figure in section.figures]
    names = safe_file_names(
        list(dict.fromkeys([*(table.name for table in tables), *(figure.name for figure in figures)]))
    )
    texts = {"methods.txt": "\n\n".join(report.methods) + "\n"}
    texts |= {f"{names[table.name]}.tex": write_latex(table) for table in tables}
    texts |= {f"{names[figure.name]}.svg": figure.svg for figure in figures}
    for name, text in texts.items():
        write_text(folder / name, text)
    sheets = {folder / f"{names[table.name]}.csv": table for table in tables}
    for path, table in sheets.items():
        write_csv(table, path)
    return [*(folder / name for name in texts), *sheets]
