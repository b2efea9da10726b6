"""The parts of an Inspect AI log that are read: what a sample's reply was, how it ended, and who graded it."""

from collections.abc import Iterator
from itertools import count
from typing import Any, NamedTuple

from pydantic import Field

from annotation.importing.sources.tool_file import ToolRecord
from annotation.tables.cells import repair_text

_ATTACHMENT = "attachment://"
_NO_CONTENT = "(no content)"  # Inspect's words, where a provider sent none
# Inspect stores these errors as if the model had written them.
_WITHHELD = {
    "content_filter": "The provider's content filter withheld the reply.",
    "model_length": "The model's context was too short.",
    "error": "The provider stopped with an error.",
}


class EvalConfig(ToolRecord):
    score_on_error: bool | None = None


class EvalSpec(ToolRecord):
    task: str
    model: str
    config: EvalConfig = Field(default_factory=EvalConfig)
    scorers: Any = None

    def list_panels(self) -> dict[str, set[str]]:
        """The scorers that were given several members, by their scores' name, with the models named among them."""
        options: dict[str, Any] = {}
        for scorer in self.scorers if isinstance(self.scorers, list) else ():
            if isinstance(scorer, dict):
                # A name that is taken gains a number.
                name = str(scorer.get("score_name") or scorer.get("name"))
                free = next(own for n in count() if (own := f"{name}{n or ''}") not in options)
                options[free] = scorer.get("options")
        return {name: set(_name_members(given)) for name, given in options.items() if _is_panel(given)}


def _is_panel(options: Any) -> bool:
    match options:
        case {"model": [_, _, *_]} | {"scorers": [_, _, *_]}:
            return True
    return False


def _name_members(options: Any) -> Iterator[str]:
    match options:
        case str(model):
            yield model
        case {"scorers": inner} | {"params": inner} | {"model": inner}:
            yield from _name_members(inner)
        case list(members):
            for member in members:
                yield from _name_members(member)


class EvalHeader(ToolRecord):
    status: str = "started"
    eval: EvalSpec


class ChatContent(ToolRecord):
    type: str
    text: str | None = None
    reasoning: str | None = None
    summary: str | None = None
    redacted: bool | None = None
    """Then `reasoning` is encrypted."""


class ChatMessage(ToolRecord):
    role: str
    content: str | list[ChatContent]
    reasoning: str | None = None
    """Where earlier versions kept it."""

    @property
    def parts(self) -> list[ChatContent]:
        return [ChatContent(type="text", text=self.content)] if isinstance(self.content, str) else self.content


class ChatChoice(ToolRecord):
    message: ChatMessage
    stop_reason: str | None = None


class ModelOutput(ToolRecord):
    choices: list[ChatChoice] = []
    completion: str | None = None
    error: str | None = None


class EvalScore(ToolRecord):
    value: Any = None
    explanation: str | None = None
    metadata: dict[str, Any] | None = None

    @property
    def grader(self) -> str:
        """Of a panel, Inspect names here only the first member, however it voted."""
        match self.metadata:
            case {"grading": [*_, {"model": str(model)}]}:
                return repair_text(model)
        return ""

    @property
    def votes(self) -> list[Any]:
        """Only the reducer `majority` records them."""
        match self.metadata:
            case {"panel": {"votes": list(votes)}}:
                return votes
        return []


class EvalError(ToolRecord):
    message: str


class EvalEvent(ToolRecord):
    """Events are of many kinds, which use these names differently."""

    event: Any = None
    type: Any = None
    action: Any = None
    name: Any = None
    model: Any = None
    output: Any = None
    call: Any = None
    error: Any = None

    @property
    def reply(self) -> str:
        match self.output:
            case {"completion": str(text)} | {"choices": [{"message": {"content": str(text)}}, *_]}:
                return text
        return ""

    @property
    def finish_reason(self) -> str:
        """The provider's own word, where its raw reply was logged."""
        match self.call:
            case {"response": {"choices": [{"finish_reason": str(reason)}, *_]}}:
                return reason.partition(":")[0].casefold()
        return ""


class GraderReply(NamedTuple):
    model: str
    text: str


class EvalSample(ToolRecord):
    id: str
    epoch: int
    input: str | list[ChatMessage]
    choices: list[str] | None = None
    target: Any = None
    output: ModelOutput = Field(default_factory=ModelOutput)
    scores: dict[str, EvalScore] | None = None
    metadata: dict[str, Any] | None = None
    error: EvalError | None = None
    limit: Any = None
    invalidation: Any = None
    events: list[EvalEvent] = []
    attachments: dict[str, str] = {}

    def resolve(self, text: str | None) -> str | None:
        """Long texts are stored once, and referred to."""
        if text and text.startswith(_ATTACHMENT):
            return self.attachments.get(text.removeprefix(_ATTACHMENT), text)
        return text

    def list_parts(self, message: ChatMessage) -> list[dict[str, str | None]]:
        return [{"text": self.resolve(part.text)} for part in message.parts if part.type != "reasoning"]

    @property
    def prompt(self) -> object:
        if isinstance(self.input, str):
            return [self.resolve(self.input)]
        return [{"role": message.role, "content": self.list_parts(message)} for message in self.input]

    @property
    def _last_words(self) -> str:
        parts = [part for choice in self.output.choices[:1] for part in self.list_parts(choice.message)]
        return "\n".join(filter(None, (part["text"] for part in parts)))

    @property
    def response(self) -> str:
        """A solver may set the completion, as an agent does with the answer that it submits."""
        text = self.resolve(self.output.completion) or self._last_words
        return "" if text == _NO_CONTENT else text

    @property
    def reasoning(self) -> str:
        texts = []
        for message in (choice.message for choice in self.output.choices[:1]):
            texts.append(message.reasoning)
            texts += [(None if part.redacted else part.reasoning) or part.summary for part in message.parts]
        return "\n\n".join(filter(None, map(self.resolve, texts)))

    @property
    def stop_reason(self) -> str:
        reason = next((choice.stop_reason for choice in self.output.choices), None) or ""
        if reason == "unknown":
            # Inspect has no name for a provider's error.
            calls = self._split_calls().get(None, [])
            return next((call.finish_reason for call in calls[-1:] if call.finish_reason in _WITHHELD), reason)
        return "max_tokens" if reason == "length" else reason

    @property
    def failure(self) -> str | None:
        """Why the output is no answer. Its text is quoted here, which only a lead reads."""
        reason, text = self.stop_reason, self.response.strip()
        if self.output.error:
            return self.output.error
        if reason in _WITHHELD:
            cause = _WITHHELD[reason]
        elif reason == "max_tokens" and not text:
            cause = "The token limit was reached before any answer."
        elif self.limit and (not text or (reason == "tool_calls" and text == self._last_words.strip())):
            cause = "The sample reached a limit before any answer."
        else:
            return None
        return f"{cause} The log has “{text}”" if text else cause

    def list_replies(self, scorer: str) -> list[GraderReply]:
        calls = self._split_calls().get(scorer, [])
        return sorted(GraderReply(call.model, self.resolve(call.reply) or "") for call in calls)

    def _split_calls(self) -> dict[str | None, list[EvalEvent]]:
        """The model calls that were answered, by scorer; under None, the solver's. Scorers run one after another."""
        current: list[EvalEvent] = []
        calls: dict[str | None, list[EvalEvent]] = {None: current}
        for event in self.events:
            if event.type == "scorer" and (event.event == "span_begin" or event.action == "begin"):
                current = calls[str(event.name)] = []
            elif event.event == "model" and isinstance(event.model, str) and not event.error:
                current.append(event)
        return calls
