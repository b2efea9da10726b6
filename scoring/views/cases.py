"""The page of scores by turn and by case, and that of one case: turn by turn, with gold and each system's action."""

from collections import Counter, defaultdict

from django.core.paginator import Paginator
from django.db.models import Q
from django.http import HttpRequest, HttpResponse
from django.shortcuts import render

from annotation.access import figures_page, revealing_page
from annotation.codebook import ChoiceField, as_choice
from annotation.errors import NotFound
from annotation.labels import FAILED, Ledger
from annotation.labels.columns import Column, natural_order
from annotation.models import Item, Member, Response
from annotation.text import count_of
from scoring.analyses import cases
from scoring.analyses.scope import Scope
from scoring.analyses.turns import count_turns, has_turns, load_script, read_turn
from scoring.display.table import Badge, Cell, Heading, Table, TableColumn
from scoring.figures.rows import Place
from scoring.stats.courses import Script
from scoring.views.frame import Context, choose_source, render_figures


@figures_page
def show_cases(request: HttpRequest, member: Member) -> HttpResponse:
    cases.refuse_pairs(member.study.codebook)
    return render_figures(request, member.study, "cases/page.html", _measure)


def _measure(request: HttpRequest, scope: Scope) -> Context:
    script, names = load_script(scope.ledger)
    source = (chosen := choose_source(request, scope))["source"]
    results = cases.score_cases(scope, source.split(","), script)
    outcomes = cases.define_outcomes(as_choice(scope.field), has_turns(script))
    systems = list(results.by_place().values())
    return chosen | {
        "wholes": cases.tabulate_wholes(systems, outcomes),
        "by_turn": cases.tabulate_turns(systems),
        "differences": cases.tabulate_conditions(systems, outcomes),
        "warnings": results.warnings,
        "page": Paginator(_list_cases(scope, script, names), 60).get_page(request.GET.get("page")),
    }


def _list_cases(scope: Scope, script: Script, names: Column) -> list[tuple[str, str]]:
    """Names and sizes only, since this page does not unblind its reader."""
    study, turned, turns = scope.ledger.study, has_turns(script), defaultdict(list)
    keys = set(study.items.filter(split=scope.split).values_list("key", flat=True)) if scope.split else None
    for item, (key, turn) in enumerate(zip(scope.ledger.responses.item.names, script.turns.tolist(), strict=True)):
        if keys is None or key in keys:
            turns[names[item]].append(turn)
    return [
        (name, count_of(len(turns[name]), "turn" if turned and len(set(turns[name])) == len(turns[name]) else "item"))
        for name in sorted(turns, key=natural_order)
    ]


@revealing_page
def show_case(request: HttpRequest, member: Member) -> HttpResponse:
    study, name = member.study, request.GET.get("case", "")
    cases.refuse_pairs(study.codebook)
    found = Item.objects.filter(Q(case=name) | Q(case="", key=name), study=study)
    if not study.codebook.takes_gold:
        raise NotFound("This study has no gold labels to read a case against. Search for the case under Responses.")
    if not name or "\0" in name or not (items := list(found)):
        raise NotFound(f"There is no case {name[:80]!r}. Choose one on the page of cases.")
    responses = list(Response.objects.filter(item__in=found).defer("text").order_by("id"))
    ledger = Ledger(study, [response.pk for response in responses])
    chosen = choose_source(request, scope := Scope(ledger))
    turns = {item.pk: _find_turn(item, responses) for item in items}
    items.sort(key=lambda item: (turns[item.pk], natural_order(item.key)))
    sizes = Counter(turns.values())
    steps = [
        {
            "turn": f"Turn {turns[item.pk]}" * (len(sizes) > 1),
            "shared": sizes[turns[item.pk]] > 1,
            "key": item.key,
            "new": _find_new_turns(item, before if len(sizes) > 1 else None),
            "gold": " or ".join(map(scope.field.title_of, item.gold)),
        }
        for item, before in zip(items, [None, *items], strict=False)
    ]
    context = chosen | {"study": study, "name": name, "steps": steps, "turned": len(sizes) > 1}
    titles = [f"{s['turn']} ({s['key']})" if s["turn"] and s["shared"] else str(s["turn"] or s["key"]) for s in steps]
    columns: list[Heading] = ["System", *(TableColumn(title, "") for title in titles)]
    gold = [Cell("Gold", style="variant"), *(Cell(str(step["gold"] or "None"), style="strong") for step in steps)]
    lines = [gold, *_list_actions(scope, chosen["source"], items, responses)]
    table = Table("Each system’s actions", columns, lines, style="dense")
    return render(request, "cases/case.html", context | {"table": table})


def _find_turn(item: Item, responses: list[Response]) -> int:
    if (turn := read_turn(item.attributes)) is not None:
        return turn
    given = [read_turn(response.attributes) for response in responses if response.item_id == item.pk]
    return max((turn for turn in given if turn is not None), default=count_turns(item.turns))


def _find_new_turns(item: Item, before: Item | None) -> list[dict[str, str]]:
    """What this turn adds, or the whole prompt if it does not carry on from the one before."""
    turns: list[dict[str, str]] = item.turns
    known = len(before.turns) if before and turns[: len(before.turns)] == before.turns else 0
    return turns[known:] or turns


def _list_actions(scope: Scope, source: str, items: list[Item], responses: list[Response]) -> list[list[Cell]]:
    ledger, field, gold = scope.ledger, as_choice(scope.field), scope.gold
    labels, disputed = ledger.mixture(source.split(","), field)[0], ledger.finals(field).disputed
    arms: dict[tuple[str, str, str], dict[int, Cell]] = {}
    for response, row in zip(responses, ledger.responses.rows_of(r.pk for r in responses).tolist(), strict=True):
        if row < 0:  # its import was undone a moment ago
            continue
        label, badge = int(labels[row]), None
        action = "Mapper failed" if label == FAILED else "In dispute" if disputed[row] else "No label"
        if label >= 0:
            action = field.title_of(field.decode(label))
            badge = _judge(field, label, gold.sets[gold.kinds[row]].nonzero()[0].tolist()) if gold.given[row] else None
        link, note = scope.link("response", f"{response.handle:016x}"), "The generation failed" * bool(response.failure)
        arm = arms.setdefault((response.system, response.condition, response.repeat), {})
        arm[response.item_id] = Cell(action, badge=badge, link=link, notes=[note])
    return [
        [
            Cell(Place(*arm[:2]), notes=[arm[2] and f"repeat {arm[2]}"]),
            *(arms[arm].get(item.pk, Cell(aside="No response")) for item in items),
        ]
        for arm in sorted(arms, key=lambda arm: list(map(natural_order, arm)))
    ]


def _judge(field: ChoiceField, label: int, gold: list[int]) -> Badge:
    if label in gold:
        return Badge("right", "good")
    rank, accepted = field.ranks[label], [field.ranks[each] for each in gold if field.ranks[each] >= 0]
    if not field.ordinal or rank < 0 or not accepted or accepted[0] < rank < accepted[-1]:
        return Badge("wrong", "warn")
    return Badge("too high" if rank > accepted[-1] else "too low", "warn")
