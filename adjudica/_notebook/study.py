"""A stored study, read as data frames."""

import io
import json
import os
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd

from adjudica._notebook.frames import read_contrast, read_where, spell, to_frame
from annotation.errors import Refusal

T = TypeVar("T")


def open_study(name: str, home: str | os.PathLike[str] | None = None) -> "Study":
    """`home` is the data folder, by default that of the commands. One process can use only one."""
    import django
    from django.conf import settings

    if not settings.configured:
        if home is not None and not Path(home).is_dir():
            raise Refusal(f"There is no data folder at {home}.")
        os.environ.update({"ADJUDICA_HOME": str(home)} if home is not None else {})
        os.environ["DJANGO_SETTINGS_MODULE"] = "adjudica.settings"
        django.setup()
    if home is not None and Path(home).resolve() != settings.HOME.resolve():
        raise Refusal(f"This process already uses the data folder {settings.HOME}. Restart it to use another.")
    from annotation.storage.database import prepare_database
    from annotation.studies import find_study

    _use_database(prepare_database)
    return Study(_use_database(lambda: find_study(name)).name)


def _use_database(work: Callable[[], T]) -> T:
    """In a thread of its own, because Django refuses to query from a notebook's event loop."""
    from django.core.management import CommandError
    from django.db import connection

    def run() -> T:
        try:
            return work()
        except CommandError as error:
            raise Refusal(str(error)) from None
        finally:
            connection.close()

    with ThreadPoolExecutor(1) as pool:
        return pool.submit(run).result()


class Study:
    """Every method reads the study afresh. None of it is blind."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __repr__(self) -> str:
        return f"adjudica.Study({self.name!r})"

    def wide(self, *, round: str | None = None, text: bool = True) -> pd.DataFrame:
        """One response or pair a row, with a column for each rater and `final`."""
        return self._export("wide", round=round or "", text=text)

    def long(self, *, round: str | None = None) -> pd.DataFrame:
        """One current label a row."""
        return self._export("long", round=round or "")

    def items(self) -> pd.DataFrame:
        """One item a row, with its attributes as a dict, and any criteria of its own in `rubric`."""
        own = _same("case", "split", "gold", "turns", "attributes", "rubric")
        return self._read("Item", "study", {}, item="key", **own)

    def responses(self) -> pd.DataFrame:
        """One response a row, with its attributes as a dict."""
        own = {**_name_response(""), "response": "text", **_same("failure", "attributes")}
        return self._read("Response", "study", {"side_a__isnull": True}, **own)

    def pairs(self) -> pd.DataFrame:
        """One pair a row, with its attributes as a dict. Its sides are among `responses()`."""
        own = {**_name_response("", paired=True), "gold": "pair_gold", "attributes": "attributes"}
        return self._read("Response", "study", {"side_a__isnull": False}, **own)

    def ratings(self) -> pd.DataFrame:
        """Every rating ever given, oldest first, superseded and uncounted ones too. A pair's has its `orders`."""
        paired = self._is_paired()
        who = {"rater": "rater__name", "rater_version": "rater__version", "kind": "rater__kind", "round": "round__name"}
        own = _same("values", *["orders"] * paired, "standing", "failure", "note", "unsure", "seconds", "created_at")
        rated = _name_response(paired=paired)
        return self._read("Rating", "rater__study", {}, **rated, **who, **own, codebook_version="version__number")

    def decisions(self) -> pd.DataFrame:
        """Every decision ever made, oldest first."""
        own = {"label": "code", "adjudicator": "adjudicator__username", **_same("reason", "created_at")}
        rated = _name_response(paired=self._is_paired())
        return self._read("Decision", "version__study", {}, **rated, field="field", **own)

    def agreement(
        self, raters: Sequence[str] | None = None, *, by: str | None = None, field: str | None = None
    ) -> pd.DataFrame:
        return self._measure("agreement", raters=_listed(raters), by=by, field=field)

    def audit(self, mapper: str, *, epsilon: float | None = None, field: str | None = None) -> pd.DataFrame:
        return self._measure("audit", mapper, epsilon=epsilon, field=field)

    def score(
        self,
        labels: str | Sequence[str] = "final",
        *,
        corrected: bool = False,
        split: str | None = None,
        field: str | None = None,
        by: str | None = None,
        where: Mapping[str, Any] | None = None,
        contrast: tuple[str, Any, Any] | None = None,
        differences: bool = False,
    ) -> pd.DataFrame:
        """Of `field`, or by default of every field that has scores."""
        limits = [(name, spell(value)) for name, value in read_where(where).items()] or None
        sides = contrast and "{}={},{}".format(*read_contrast(contrast))
        chosen = {"split": split, "field": field, "by": by, "where": limits, "contrast": sides}
        return self._measure("score", labels=_listed(labels), corrected=corrected, differences=differences, **chosen)

    def _call(self, command: str, *arguments: str, **options: Any) -> str:
        from django.core.management import call_command

        output, given = io.StringIO(), {name: value for name, value in options.items() if value is not None}
        _use_database(lambda: call_command(command, self.name, *arguments, stdout=output, **given))
        return output.getvalue()

    def _measure(self, command: str, *arguments: str, **options: Any) -> pd.DataFrame:
        found = json.loads(self._call(command, *arguments, json=True, **options))
        return to_frame(found["rows"], found["warnings"])

    def _export(self, format: str, **options: Any) -> pd.DataFrame:
        from annotation.storage.scratch import scratch_folder

        with scratch_folder() as folder:
            self._call("export", f"--format={format}", f"--output={Path(folder, 'table.jsonl')}", **options)
            with Path(folder, "table.jsonl").open("rb") as file:
                return pd.DataFrame(map(json.loads, file))

    def _is_paired(self) -> bool:
        from annotation.studies import find_study

        return _use_database(lambda: find_study(self.name).codebook.on_pairs)

    def _read(self, model: str, to_study: str, only: Mapping[str, bool], **columns: str) -> pd.DataFrame:
        from django.apps import apps

        from annotation.studies import find_study, log_event

        _use_database(lambda: log_event(find_study(self.name), None, "exported", f"{model.lower()}s, to Python"))
        rows = apps.get_model("annotation", model).objects.filter(**{f"{to_study}__name": self.name}).order_by("id")
        found = _use_database(lambda: list(rows.filter(**only).values_list(*columns.values())))
        return pd.DataFrame(found, columns=list(columns))


def _same(*names: str) -> dict[str, str]:
    return {name: name for name in names}


def _name_response(path: str = "response__", *, paired: bool = False) -> dict[str, str]:
    whose = {f"system_{side}": f"{path}side_{side}__system" for side in "ab"} if paired else {"system": f"{path}system"}
    return {"item": f"{path}item__key", **whose, **{name: path + name for name in ("condition", "repeat")}}


def _listed(names: str | Sequence[str] | None) -> list[str] | None:
    return None if names is None else names.split(",") if isinstance(names, str) else list(names)
