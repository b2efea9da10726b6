"""The form for a mapper. It has no field for an address or a key: those come with the chosen endpoint."""

import json
from typing import Any

from django import forms

from annotation.models import Study
from mapping.calling.bodies import parse_parameters
from mapping.endpoints import list_endpoints
from mapping.mappers.versions import draft_mapper
from mapping.models import Mapper
from mapping.own_prompts import parse_template, write_template
from mapping.prompts import DEFAULT_TEMPLATE
from mapping.terms import Terms

_RUN_FIELDS = ("round_name", "concurrency", "timeout", "price_in", "price_out", "budget")
_PRICE = "Dollars for a million tokens, from the provider’s price list."


class MapperForm(forms.Form):
    name = forms.CharField(help_text="Keep a mapper’s name to continue it, or to make its next version.")
    endpoint = forms.ChoiceField(help_text="The server that will receive the text.")
    model = forms.CharField(max_length=200, help_text="Its name at that endpoint, spelt exactly.")
    round_name = forms.ChoiceField(label="Responses", required=False, help_text="One round is a cheap first try.")
    price_in = forms.FloatField(label="Input price", required=False, min_value=0, help_text=_PRICE)
    price_out = forms.FloatField(label="Output price", required=False, min_value=0, help_text=_PRICE)
    budget = forms.FloatField(required=False, min_value=0, help_text="Dollars. The run stops here. Needs both prices.")
    concurrency = forms.IntegerField(label="Calls at once", initial=8, min_value=1, max_value=64)
    timeout = forms.IntegerField(label="Seconds to wait for a reply", initial=300, min_value=1, max_value=3600)
    parameters = forms.CharField(
        required=False,
        widget=forms.Textarea({"rows": 2, "class": "source"}),
        help_text="One a line, such as temperature=0 or max_completion_tokens=2000.",
    )
    template = forms.CharField(
        label="Prompt",
        required=False,
        initial=write_template(DEFAULT_TEMPLATE),
        widget=forms.Textarea({"rows": 13, "class": "source"}),
        help_text="$codebook is the codebook, $material the prompt and response as coders see them, and $format the "
        "form of the reply. $prompt and $response give each alone. Write $$ for a dollar sign.",
    )

    def __init__(self, study: Study, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.study, self.endpoints = study, {endpoint.name: endpoint for endpoint in list_endpoints()}
        rounds = study.rounds.order_by("id").values_list("name", flat=True)
        self._offer("endpoint", "Choose…", {name: f"{name} ({e.address.host})" for name, e in self.endpoints.items()})
        self._offer("round_name", "All responses", {name: f"Only the round {name}" for name in rounds})
        if len(self.endpoints) == 1:
            self.initial.setdefault("endpoint", next(iter(self.endpoints)))

    def _offer(self, name: str, blank: str, choices: dict[str, str]) -> None:
        field = self.fields[name]
        assert isinstance(field, forms.ChoiceField)
        field.choices = [("", blank), *choices.items()]

    def read_draft(self) -> Mapper:
        given, endpoint = self.cleaned_data, self.endpoints[self.cleaned_data["endpoint"]]
        parameters = parse_parameters(filter(None, map(str.strip, given["parameters"].split("\n"))))
        template = parse_template(given["template"], self.study.codebook) if given["template"] else DEFAULT_TEMPLATE
        return draft_mapper(
            self.study, given["model"], endpoint.address, parameters, template=template, schema=endpoint.schema
        )

    def read_terms(self) -> Terms:
        variable = self.endpoints[self.cleaned_data["endpoint"]].key_variable
        return Terms(key_variable=variable, **{name: self.cleaned_data[name] for name in _RUN_FIELDS})


def copy_settings(mapper: Mapper) -> dict[str, Any]:
    """The form's values that continue this mapper."""
    rater, run = mapper.rater, mapper.runs.order_by("id").last()
    superseded = rater.study.raters.filter(name=rater.name, version__gt=rater.version).exists()
    same = [e.name for e in list_endpoints() if (e.url, e.schema) == (mapper.endpoint, mapper.schema)]
    return {
        "name": f"{rater.name}@{rater.version}" if superseded else rater.name,
        "endpoint": same[0] if same else "",
        "model": mapper.model,
        "parameters": "\n".join(f"{name}={json.dumps(value)}" for name, value in mapper.parameters.items()),
        "template": write_template(mapper.template),
        **({name: getattr(run, name) for name in _RUN_FIELDS} | {"timeout": int(run.timeout)} if run else {}),
    }
