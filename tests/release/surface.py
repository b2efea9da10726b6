"""Records what users' programs can rely on: `python -m tests.release.surface tests/release/NUMBER.json`.

Run it once for each release, and never edit a file that has been released. It names no internal module, so that any of
them may move.
"""

import argparse
import contextlib
import gzip
import importlib
import inspect
import io
import json
import os
import pkgutil
import re
import sys
import tempfile
import tomllib
import warnings
from collections import defaultdict
from pathlib import Path

import django
from django.core import management

FORMATS = Path(__file__).parent.parent / "formats"
KEPT = FORMATS / "1-more"
KINDS = ("passes", "ratings", "rubric", "arena")
"""Studies of format 2, whose archives are opened beside those of KEPT."""
PACKAGES = ("adjudica", "annotation", "mapping", "scoring")
PATHS = (
    "adjudica.cli:main",
    "adjudica.settings",
    "annotation.accounts.sessions:PasswordBackend",
    "annotation.models.data:new_handle",
    "scoring.stats.correction_shares:correct_shares",
    "adjudica.wsgi:application",
)
JSON_COMMANDS = (
    "status",
    "status demo",
    "agreement demo --by system --by-label --by-pair --by-coder",
    "agreement demo --raters simulated_mapper,final",
    "agreement demo-queries --field risk",
    "agreement demo-verdicts",
    "audit demo simulated_mapper --against keywords",
    "audit demo-queries simulated_mapper --field risk",
    "score demo --labels final,simulated_mapper --by split --by-label --differences",
    "score demo --labels simulated_mapper --corrected",
    "score demo-verdicts --labels rules,judge",
    "mix demo-queries --labels simulated_mapper --by benchmark --reference reference.json --compare practice",
    "cases demo --labels simulated_mapper",
    "compare demo keywords simulated_mapper",
    "plan demo simulated_mapper --margin 5",
    "results demo",
    "score demo --labels simulated_mapper --where specialty=cardiology --contrast round_id=1,2",
    *(f"{command} {study}" for command in ("status", "results", "agreement") for study in KINDS),
    *(f"{command} {study} gpt" for command in ("audit", "mistakes") for study in ("passes", "rubric", "arena")),
    *(f"score {study} --labels gpt --corrected" for study in ("passes", "rubric", "arena")),
    "compare passes gpt@1 gpt@2",
    "plan passes gpt --margin 10",
    "audit ratings judge",
    "score ratings --labels gpt",
    "score ratings --labels judge --corrected",
    "score rubric --labels gpt --by tag",
    "audit arena judge",
    "score arena --labels judge --differences",
    "plan arena gpt --margin 10 --metric win_rate",
)
REFERENCE = {"task_category": {"Documentation & workflow": 1}}


class Surface:
    """Three kinds of fact about each subject: what it offers, what it requires, and the only values that it accepts."""

    def __init__(self):
        self.offers, self.requires, self.accepts = defaultdict(set), defaultdict(set), defaultdict(set)

    def write(self, path):
        """One subject a line."""
        kinds = {
            kind: ",\n".join(f"  {json.dumps(name)}: {json.dumps(sorted(facts[name]))}" for name in sorted(facts))
            for kind, facts in vars(self).items()
        }
        path.write_text("{\n" + ",\n".join(f' "{kind}": {{\n{lines}\n }}' for kind, lines in kinds.items()) + "\n}\n")


def find_breaks(released, now):
    """What would stop a program that was written against `released`. Additions are no break."""
    breaks = []
    for subject, facts in released["offers"].items():
        if subject not in now["offers"]:
            breaks.append(f"{subject} is gone")
            continue
        breaks += [f"{subject} lost {fact}" for fact in facts if fact not in now["offers"][subject]]
        needed = set(now["requires"].get(subject, ())) - set(released["requires"].get(subject, ()))
        breaks += [f"{subject} now requires {fact}" for fact in sorted(needed)]
    for subject, values in released["accepts"].items():
        breaks += [f"{subject} refuses {value}" for value in values if value not in now["accepts"].get(subject, values)]
    return breaks


def run(*arguments):
    management.call_command(*map(str, arguments), stdout=(output := io.StringIO()), stderr=io.StringIO())
    return output.getvalue()


def record_commands(surface):
    djangos = management.BaseCommand().create_parser("", "")._option_string_actions.keys()
    for name in pkgutil.resolve_name("adjudica.cli:COMMANDS"):
        parser = management.load_command_class(management.get_commands()[name], name).create_parser("adjudica", name)
        subject, positionals = f"adjudica {name}", [action for action in parser._actions if not action.option_strings]
        offers, requires = surface.offers[subject], surface.requires[subject]
        for action in parser._actions:
            names = set(action.option_strings) or {f"argument {positionals.index(action) + 1}"}
            for each in names - djangos:
                offers.add(f"{each} VALUE" if action.option_strings and action.nargs != 0 else each)
                if action.nargs in ("+", "*") or isinstance(action, argparse._AppendAction):
                    offers.add(f"several of {each}")
                if action.required and action.nargs != "*":
                    requires.add(each)
                if action.choices:
                    surface.accepts[f"{subject} {each}"].update(map(str, action.choices))
        groups = sum(group.required for group in parser._mutually_exclusive_groups)
        requires.update(f"an option of group {number + 1}" for number in range(groups))
    for codebook in Path("fixtures", "codebooks").glob("*.toml"):
        run("create", f"new-{codebook.stem}", "--codebook", codebook.stem)
        surface.offers["built-in codebooks"].add(codebook.stem)


def list_keys(value, path=""):
    if isinstance(value, dict):
        for key, inner in value.items():
            yield path + key
            yield from list_keys(inner, f"{path}{key}.")
    elif isinstance(value, list):
        for inner in value:
            yield from list_keys(inner, path)


def record_outputs(surface):
    Path("reference.json").write_text(json.dumps(REFERENCE))
    for study in KINDS:
        run("unarchive", FORMATS / "2" / f"{study}.adjudica")
    for line in JSON_COMMANDS:
        printed = json.loads(run(*line.split(), "--json"))
        surface.offers[f"keys of {line} --json"].update(list_keys(printed))
        if names := {row["statistic"] for row in printed.get("rows", ()) if "statistic" in row}:
            surface.offers[f"statistics of {line} --json"] = names
    for study in ("demo", "demo-queries", *KINDS):
        for layout in ("wide", "long"):
            run("export", study, "--format", layout, "--output", "table.csv")
            surface.offers[f"columns of export {study} --format {layout}"] = read_header("table.csv")
    run("log", "demo", "--output", "log.csv")
    surface.offers["columns of log"] = read_header("log.csv")
    run("export", "demo", "--format", "submission", "--labels", "gpt", "--output", "submission")
    for path in Path("submission").glob("*.csv"):
        surface.offers[f"columns of submission/{path.name}"] = read_header(path)


def read_header(path):
    return set(Path(path).read_text(encoding="utf-8-sig").partition("\n")[0].split(","))


def walk_schema(document, schema, path=""):
    """Each key's path, its schema, and whether its object requires it."""
    if "$ref" in schema:
        schema = document["components"]["schemas"][schema["$ref"].rpartition("/")[2]]
    for key, inner in schema.get("properties", {}).items():
        yield path + key, inner, key in schema.get("required", ())
        yield from walk_schema(document, inner, f"{path}{key}.")
    parts = [schema.get("items"), *(part for name in ("allOf", "oneOf", "anyOf") for part in schema.get(name, ()))]
    for part in filter(None, parts):
        yield from walk_schema(document, part, path)
    if isinstance(values := schema.get("additionalProperties"), dict):
        yield from walk_schema(document, values, f"{path}*.")


def record_operation(surface, document, subject, operation):
    inputs = [
        (f"?{parameter['name']}", parameter["schema"], parameter.get("required"))
        for parameter in operation.get("parameters", ())
        if parameter["in"] == "query"
    ]
    for media, body in operation.get("requestBody", {}).get("content", {}).items():
        surface.offers[subject].add(media)
        inputs += walk_schema(document, body["schema"])
    for name, schema, required in inputs:
        surface.offers[subject].add(name)
        if required and "." not in name:
            surface.requires[subject].add(name)
        if "enum" in schema:
            surface.accepts[f"{subject} {name}"].update(map(str, schema["enum"]))
    for status, reply in operation["responses"].items():
        keys = {
            key for body in reply.get("content", {}).values() for key, _, _ in walk_schema(document, body["schema"])
        }
        if status.startswith("2"):
            surface.offers[subject].add(f"status {status}")
            surface.offers[f"{subject} reply {status}"] = keys
        else:
            surface.offers["an error's reply"] |= keys


def record_routes(surface):
    from django.test import Client

    from tests.routes import list_routes

    surface.offers["routes"] = {"/" + re.sub(r"<[^>]*>", "{}", route.pattern) for route in list_routes()}
    token = json.loads((KEPT / "expected.json").read_text())["lead_token"]
    client = Client(headers={"Host": "localhost", "Authorization": f"Bearer {token}"})
    document = client.get("/api/v1/schema/").json()
    for path, operations in document["paths"].items():
        for method, operation in operations.items():
            record_operation(surface, document, f"{method.upper()} {re.sub(r'{[a-z_]*}', '{}', path)}", operation)
    # The schema leaves these objects' keys open.
    study, file = "/api/v1/studies/demo/", io.BytesIO(b"item,system,response\nnew,elm,Rest.\n")
    file.name = "new.csv"
    for name, reply in {
        "a study": client.get(study),
        "an import": client.post(study + "imports/", {"files": file, "dry_run": "true"}),
    }.items():
        surface.offers[f"keys of {name} in the API"].update(list_keys(reply.json()))


def record_signature(surface, subject, function):
    offers = surface.offers[subject]
    for place, (name, parameter) in enumerate(inspect.signature(function).parameters.items(), 1):
        offers.add(name)
        if parameter.kind is parameter.POSITIONAL_OR_KEYWORD:
            offers.add(f"{name} in place {place}")
        if parameter.default is not parameter.empty:
            offers.add(f"{name}={parameter.default!r}")
        elif parameter.kind not in (parameter.VAR_POSITIONAL, parameter.VAR_KEYWORD):
            surface.requires[subject].add(name)


def record_python(surface, root):
    import celery
    from django.apps import apps

    import adjudica

    surface.offers["adjudica.__all__"] = set(adjudica.__all__)
    methods = [f"adjudica:Study.{name}" for name in dir(adjudica.Study) if not name.startswith("_")]
    for path in (*(f"adjudica:{name}" for name in adjudica.__all__), *methods, *PATHS):
        try:
            found = pkgutil.resolve_name(path)
        except (ImportError, AttributeError):
            continue
        caught_as = (base for base in getattr(found, "__mro__", ())[1:] if issubclass(base, Exception))
        surface.offers[path] = {f"is caught as {base.__name__}" for base in caught_as}
        if inspect.isfunction(found) or found is adjudica.Study:
            record_signature(surface, path, found)
    study = adjudica.open_study("demo")
    for name in ("wide", "long", "items", "responses", "ratings", "decisions", "agreement", "score"):
        surface.offers[f"columns of Study.{name}()"] = set(getattr(study, name)().columns)
    for name in ("pairs", "ratings", "decisions"):
        surface.offers[f"columns of Study.{name}() of pairs"] = set(getattr(adjudica.open_study("arena"), name)())
    surface.offers["columns of Study.audit()"] = set(study.audit("simulated_mapper"))
    scripts = tomllib.loads((root / "pyproject.toml").read_text())["project"]["scripts"]
    surface.offers["scripts"] = {f"{name} = {path}" for name, path in scripts.items()}
    for app in (app for app in apps.get_app_configs() if app.name.partition(".")[0] in PACKAGES):
        surface.offers[f"models of {app.label}"] = {model.__name__ for model in app.get_models()}
    for file in (file for package in PACKAGES for file in (root / package).rglob("*.py")):
        if "Celery(" in file.read_text(encoding="utf-8"):
            module = importlib.import_module(".".join(file.relative_to(root).with_suffix("").parts))
            for app in (value for value in vars(module).values() if isinstance(value, celery.Celery)):
                surface.offers["Celery tasks"].update(name for name in app.tasks if not name.startswith("celery."))


def record_settings(surface, root):
    """The variables that the manual names. test_release.py tries each."""
    for page in (root / "docs").glob("*.md"):
        names = re.findall(r"(?m)(?<=^\| `)ADJUDICA_\w+|OPENAI_API_KEY", page.read_text(encoding="utf-8"))
        surface.offers["settings"].update(names)


def main(output, home):
    for name in [name for name in os.environ if name.startswith(("ADJUDICA_", "OPENAI_"))]:
        del os.environ[name]
    os.environ.update(ADJUDICA_HOME=home, DJANGO_SETTINGS_MODULE="adjudica.settings")
    Path(home, "adjudica.sqlite3").write_bytes(gzip.decompress((KEPT / "adjudica.sqlite3.gz").read_bytes()))
    django.setup()
    warnings.simplefilter("ignore")
    surface, root = Surface(), Path.cwd()
    record_commands(surface)
    with contextlib.chdir(home):
        record_outputs(surface)
    record_routes(surface)
    record_python(surface, root)
    record_settings(surface, root)
    surface.write(output)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as scratch:
        main(Path(sys.argv[1]), scratch)
