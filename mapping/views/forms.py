"""The forms that make a mapper. None has a field for an address or a key: those come with the chosen endpoint."""

import json
from typing import Any

from django import forms

from annotation.codebook import Codebook
from annotation.errors import Refusal
from annotation.models import Member, Rater
from annotation.names import list_raters, title_rater
from annotation.text import join_words
from annotation.views.forms import name_subject
from mapping.background import draft_at
from mapping.client.requests import parse_parameters
from mapping.endpoints import list_endpoints
from mapping.mappers.classifier import MIN_LABELS, map_classifier
from mapping.mappers.llm import give_examples
from mapping.mappers.panel import map_panel
from mapping.mappers.prompts import find_default, name_panels, write_template
from mapping.mappers.repeats import MAX_REPEATS
from mapping.mappers.rules import map_rules
from mapping.mappers.versions import MapperRequest, pin
from mapping.models import Mapper, Run
from mapping.runs.budget import RunOptions

_RUN_FIELDS = ("round_name", "concurrency", "timeout", "price_in", "price_out", "budget")
_PRICE = "Dollars for a million tokens, from the provider’s price list."


class MapperForm(forms.Form):
    """Given an `earlier` mapper, it starts with the values that continue that one."""

    name = forms.CharField(help_text="Keep a mapper’s name to continue it, or to make its next version.")

    def __init__(self, member: Member, earlier: Mapper | None = None, **arguments: Any) -> None:
        super().__init__(**arguments)
        self.member, self.study, self.earlier = member, member.study, earlier
        rounds = self.study.rounds.order_by("id").values_list("name", flat=True)
        name_subject(self, self.study.codebook.subject)
        every = f"All {self.study.codebook.subject}s"
        self.offer("round_name", {"": every} | {name: f"Only the round {name}" for name in rounds})
        if earlier:
            rater, run = earlier.rater, earlier.last_run
            superseded = self.study.raters.filter(name=rater.name, version__gt=rater.version).exists()
            named = {"name": pin(rater) if superseded else rater.name, "round_name": run.round_name if run else ""}
            self.initial = named | self.copy_settings(earlier)

    def offer(self, name: str, choices: dict[str, str]) -> None:
        if isinstance(field := self.fields.get(name), forms.ChoiceField):
            field.choices = list(choices.items())

    def copy_settings(self, mapper: Mapper) -> dict[str, Any]:
        return {name: mapper.parameters[name] for name in ("seed", "members") if name in mapper.parameters}

    def read_request(self) -> MapperRequest:
        """With no box to tick, the confirmation says when it will be a new version."""
        given = self.cleaned_data
        new_version = given.get("new_version", True)
        return MapperRequest(self.study, given["name"], new_version, given["round_name"], self.member.user)


class HandlesField(forms.Field):
    widget = hidden_widget = forms.MultipleHiddenInput


class LlmForm(MapperForm):
    examples = HandlesField(required=False)
    picked = forms.BooleanField(required=False, widget=forms.HiddenInput)
    """Whether `examples` comes from the page of mistakes. If not, the mapper keeps those that it has."""
    endpoint = forms.ChoiceField(help_text="The server that will receive the text.")
    model = forms.CharField(max_length=200, help_text="Its name at that endpoint, spelt exactly.")
    round_name = forms.ChoiceField(label="{Subject}s", required=False, help_text="One round is a cheap first try.")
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
        widget=forms.Textarea({"rows": 13, "class": "source"}),
    )

    def __init__(self, member: Member, earlier: Mapper | None = None, **arguments: Any) -> None:
        self.endpoints = {endpoint.name: endpoint for endpoint in list_endpoints()}
        super().__init__(member, earlier, **arguments)
        self.offer(
            "endpoint", {"": "Choose…"} | {name: f"{name} ({e.address.host})" for name, e in self.endpoints.items()}
        )
        self.fields["template"].initial = write_template(find_default(self.study.codebook))
        self.fields["template"].help_text = _describe_placeholders(self.study.codebook)
        if len(self.endpoints) == 1:
            self.initial.setdefault("endpoint", next(iter(self.endpoints)))

    def copy_settings(self, mapper: Mapper) -> dict[str, Any]:
        run = mapper.last_run
        same = [e.name for e in self.endpoints.values() if (e.url, e.schema) == (mapper.endpoint, mapper.schema)]
        return {
            "endpoint": same[0] if same else "",
            "model": mapper.model,
            "parameters": "\n".join(f"{name}={json.dumps(value)}" for name, value in mapper.parameters.items()),
            "template": write_template(mapper.template),
            **({name: getattr(run, name) for name in _RUN_FIELDS} | {"timeout": int(run.timeout)} if run else {}),
        }

    def read_draft(self) -> Mapper:
        given = self.cleaned_data
        parameters = parse_parameters(filter(None, map(str.strip, given["parameters"].split("\n"))))
        draft = draft_at(self.endpoints[given["endpoint"]], self.study, given["model"], parameters, given["template"])
        if not given["picked"]:
            kept = [example.handle for example in self.earlier.examples] if self.earlier else None
            return give_examples(self.read_request(), draft, kept, afresh=False)
        if not self.member.unblinded_at:
            raise Refusal("Worked examples show final labels. Pick them from the mapper’s card, which asks you first.")
        return give_examples(self.read_request(), draft, given["examples"] or [], afresh=True)

    def read_options(self) -> RunOptions:
        variable = self.endpoints[self.cleaned_data["endpoint"]].key_variable
        return RunOptions(key_variable=variable, **{name: self.cleaned_data[name] for name in _RUN_FIELDS})


def _describe_placeholders(codebook: Codebook) -> str:
    shown, alone = "response", "$prompt and $response"
    if codebook.on_pairs:
        shown, alone = "both responses", "$prompt, $response_a and $response_b"
    return (
        f"$codebook is the codebook, $material the prompt and {shown} as coders see them, and $format the form of the "
        f"reply. {alone} give each alone, and $examples places any worked examples. Write $$ for a dollar sign."
    ) + _describe_extras(codebook)


def _describe_extras(codebook: Codebook) -> str:
    names = [f"${name}" for name in (*name_panels(codebook), *["criteria"] * bool(codebook.rubric))]
    return f" $material also holds {join_words(names)}, which you can place yourself." if names else ""


class LocalForm(MapperForm):
    title, about, button = "", "", ""
    round_name = forms.ChoiceField(label="{Subject}s", required=False)
    new_version = forms.BooleanField(label="Make a new version if anything has changed", required=False)
    field_order = ["name", "members", "original", "count", "seed"]

    def __init__(self, member: Member, earlier: Mapper | None = None, **arguments: Any) -> None:
        super().__init__(member, earlier, **arguments)
        raters = list_raters(self.study)
        mappers = [rater for rater in raters if rater.kind == Rater.Kind.MAPPER]
        llms = Mapper.objects.filter(rater__in=mappers, kind=Mapper.Kind.LLM).order_by("id")
        self.offer("members", {pin(rater): title_rater(raters, rater) for rater in mappers})
        self.offer("original", {pin(llm.rater): title_rater(raters, llm.rater) for llm in llms})


class RulesForm(LocalForm):
    title, button = "Read stated answers", "Read the answers"
    about = (
        "For systems that state their own label, as in “## Answer: Yes”. The codebook says where to look. "
        "A response that states no label, or several, counts as no answer. Nothing leaves this server."
    )

    def run(self) -> Run:
        return map_rules(self.read_request())


class ClassifierForm(LocalForm):
    title, button = "Train a classifier", "Train and label"
    about = (
        "A simple model that learns from your final labels, as the baseline that a language model should beat. "
        f"It needs at least {MIN_LABELS} of them, and never gives a label from what it learnt from that case. "
        "Nothing leaves this server."
    )
    seed = forms.IntegerField(initial=0, min_value=0, help_text="Keep it: trying seeds for a better audit is tuning.")

    def run(self) -> Run:
        return map_classifier(self.read_request(), self.cleaned_data["seed"])


class PanelForm(LocalForm):
    title, button = "Combine mappers", "Combine"
    about = (
        "A panel gives the label of more than half of its members, or the mean of their numbers. Where there is "
        "none, you can ask people. An odd number of members has fewer ties. Nothing leaves this server."
    )
    members = forms.MultipleChoiceField(widget=forms.CheckboxSelectMultiple)

    def run(self) -> Run:
        return map_panel(self.read_request(), self.cleaned_data["members"])


class RepeatsForm(LocalForm):
    title, button = "Repeat a mapper", "Check the calls and cost"
    about = (
        "Runs a language model again with the same settings, to see how often it agrees with itself, and makes a "
        "panel of the runs. Nothing is sent until you confirm."
    )
    name = forms.CharField(help_text="For the panel.")
    original = forms.ChoiceField(label="Mapper")
    count = forms.IntegerField(
        label="Runs in all", initial=3, min_value=2, max_value=MAX_REPEATS, help_text="The first run is one of them."
    )
