"""The forms that draw a round, or more into one, and that give a practice answer."""

from typing import Any

from django import forms
from django.http import QueryDict

from annotation.codebook import Codebook
from annotation.errors import Refusal
from annotation.labels import Ledger
from annotation.models import Pick, Round
from annotation.rounds.design import Draw
from annotation.rounds.practice import read_solution
from annotation.rounds.sampling import MAX_CODERS, Terms
from annotation.views.forms import EditForm


class DrawForm(EditForm):
    amount = forms.ChoiceField(
        label="How many",
        initial="per_system",
        choices={
            "per_system": "This number for each system and condition",
            "size": "This number in all",
            "all": "All that fit",
        },
    )
    number = forms.IntegerField(min_value=1, initial=100, required=False)
    mapper = forms.ChoiceField(
        label="Stratify to correct this mapper’s scores",
        help_text="Recommended for an audit. Responses that it failed on are added.",
        required=False,
    )
    by = forms.ChoiceField(
        label="Stratify by an attribute", help_text="At least two are drawn from each value.", required=False
    )
    where = forms.ChoiceField(label="Only responses whose…", required=False)
    equals = forms.CharField(label="…has this value", required=False)
    target = forms.ChoiceField(
        label="Target", help_text="A targeted round says nothing about other responses.", required=False
    )
    seed = forms.IntegerField(
        min_value=0, required=False, help_text="Leave it empty for a random one, which is recorded."
    )

    def __init__(self, ledger: Ledger, **arguments: Any) -> None:
        super().__init__(**arguments)
        mappers = [ledger.title(mapper) for mapper in ledger.mappers]
        columns = ["system", "condition", "split", "gold", "repeat", *ledger.responses.attribute_names]
        targets = {f"failures:{name}": f"Where {name} failed" for name in mappers}
        targets |= {
            f"differ:{a},{b}": f"Where {a} and {b} differ" for i, a in enumerate(mappers) for b in mappers[i + 1 :]
        }
        for name, blank, offered in (
            ("mapper", "No", dict(zip(mappers, mappers, strict=True))),
            ("by", "No", dict(zip(columns, columns, strict=True))),
            ("where", "No limit", dict(zip(columns, columns, strict=True))),
            ("target", "None: draw at random", targets),
        ):
            self.fields[name].choices = {"": blank} | offered  # type: ignore[attr-defined]

    def read_draw(self) -> Draw:
        data = self.cleaned_data
        if data["amount"] != "all" and not data["number"]:
            raise Refusal("Give the number of responses to draw.")
        kind, _, names = data["target"].partition(":")
        return Draw(
            size=data["number"] if data["amount"] == "size" else None,
            per_system=data["number"] if data["amount"] == "per_system" else None,
            by=[data["by"]] if data["by"] else [],
            mapper=data["mapper"],
            where={data["where"]: data["equals"]} if data["where"] else {},
            failures_of=[names] if kind == "failures" else [],
            disagreement_of=names.split(",") if kind == "differ" else [],
            seed=data["seed"],
        )


class RoundForm(DrawForm):
    name = forms.CharField(help_text="Letters, digits, _ . and -, with no spaces.")
    use = forms.ChoiceField(
        label="What is it for?",
        choices={
            "coding": "Coding: its labels count",
            "tuning": "Improving a mapper’s prompt: audits leave it out",
            "practice": "Practice: shows the final label after each answer",
        },
    )
    coders = forms.IntegerField(label="Coders for each response", min_value=1, max_value=MAX_CODERS, initial=2)
    rule = forms.ChoiceField(
        label="A label is final when",
        choices={Round.Rule.UNANIMITY.value: "all its coders agree", Round.Rule.MAJORITY.value: "more than half agree"},
    )
    pass_mark = forms.IntegerField(
        label="Pass mark for practice, in percent", min_value=1, max_value=100, required=False
    )
    field_order = ["name", "use", "amount", "number", "coders", "rule"]

    def read_terms(self) -> Terms:
        data = self.cleaned_data
        mark = data["pass_mark"] and data["pass_mark"] / 100
        return Terms(data["coders"], data["rule"], data["use"] == "practice", mark, data["use"] == "tuning")


class SolutionForm(EditForm):
    """One of many on its page. It is bound only if `posted` holds it; `pick` there names one that comes alone."""

    def __init__(self, codebook: Codebook, pick: Pick, posted: QueryDict | None = None) -> None:
        solution, alone = read_solution(pick), posted and posted.get("pick") == str(pick.pk)
        initial = {f"label:{key}": code for key, code in solution.answer.items()}
        super().__init__(
            posted if alone or f"{pick.pk}-stamp" in (posted or ()) else None,
            prefix=None if alone else str(pick.pk),
            initial=initial | {"reason": solution.reason, "stamp": solution.stamp},
        )
        self._keys = [field.key for field in codebook.fields]
        for field in codebook.fields:
            choices = {"": "Any label will do"} | {code: field.title_of(code) for code in field.outcomes}
            self.fields[f"label:{field.key}"] = forms.ChoiceField(label=field.title, choices=choices, required=False)
        self.fields["reason"] = forms.CharField(required=False, widget=forms.Textarea({"rows": 3}))

    def read_answer(self) -> dict[str, str]:
        return {key: self.cleaned_data[f"label:{key}"] for key in self._keys}
