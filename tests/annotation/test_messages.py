import copy
import json
import pickle

from django.template import Context, Template

from annotation.errors import Refusal
from annotation.messages import Action, Message, Option

DRAW = Action(("sample", "my study", "--size", "5"), "the Rounds page", "/rounds/?a=1&b=2")
MESSAGE = Message("<b> has none. ", Option("Add --all", "Tick “All”"), ", or use ", DRAW, ".")
ON_PAGE = (
    '&lt;b&gt; has none. Tick “All”, or use <a href="/rounds/?a=1&amp;b=2" '
    'title="Or run: adjudica sample &#x27;my study&#x27; --size 5">the Rounds page</a>.'
)


def show(message):
    return Template("{{ message }}").render(Context({"message": message}))


def test_a_terminal_reads_flags_and_a_page_its_own_labels():
    assert MESSAGE == "<b> has none. Add --all, or use `adjudica sample 'my study' --size 5`."
    assert json.loads(json.dumps(MESSAGE)) == str(Refusal(MESSAGE)) == MESSAGE
    assert show(MESSAGE) == show(Refusal(MESSAGE).message) == ON_PAGE


def test_a_name_that_looks_like_a_remedy_stays_as_it_is():
    assert show(Message("Add --all `adjudica sample x`")) == "Add --all `adjudica sample x`"


def test_parts_survive_joining_copying_and_storing():
    assert show("a: " + MESSAGE + "!") == f"a: {ON_PAGE}!"
    assert show(Message(" ").join(["a", MESSAGE])) == f"a {ON_PAGE}"
    stored = Message.load(json.loads(json.dumps(MESSAGE.dump())))
    for twin in (stored, copy.deepcopy(MESSAGE), pickle.loads(pickle.dumps(Refusal(MESSAGE))).message):
        assert twin.parts == MESSAGE.parts
    assert show(Message.load("stored as <text>")) == "stored as &lt;text&gt;"
