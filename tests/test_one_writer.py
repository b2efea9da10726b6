"""Outputs go through `annotation.storage.outputs`, and scratch files through `annotation.storage.scratch`."""

import ast
import re

import pytest

from tests.product import ROOT

# What writes a file without `write_output`, and why it may.
OTHER_WRITERS = {
    "adjudica/environment.py": ("the secret key", "touch write_text"),
    "adjudica/demo/verdicts.py": ("simulated trials, in a scratch folder", "write_text"),
    "annotation/accounts/credentials.py": ("the data folder's own file", "write_text"),
    "annotation/api/imports.py": ("an upload, in a scratch folder", "open"),
    "annotation/command.py": ("the null device", "open"),
    "annotation/importing/sources/job_folders.py": ("in a scratch folder", "open"),
    "annotation/storage/database.py": ("restoring it, and the data folder's marker", "connect copyfile rename touch"),
    "annotation/storage/files.py": ("working folders, and copies into drafts", "TemporaryDirectory connect"),
    "annotation/storage/outputs.py": ("the one way", "TemporaryFile copy2 hardlink_to replace write_bytes"),
    "annotation/protection.py": ("receipts, and a database opened as immutable", "connect write_text"),
    "annotation/storage/scratch.py": ("files with no name", "TemporaryFile"),
    "annotation/importing/uploads/steps.py": ("an upload, in a scratch folder", "open"),
    "annotation/views/workbooks.py": ("an upload, in a scratch folder", "open"),
}
WRITING_METHODS = r"write_(text|bytes)|touch|rename|(hard|sym)link_to|to_(csv|excel|parquet|pickle)|savefig|tofile"
WRITING_FUNCTIONS = (
    r"(tempfile\.)?(\w*Temporary(File|Directory)|mk[sd]temp)|shutil\.(copy|copy2|copyfile|copytree|move)"
    r"|os\.(open|replace|link|symlink|truncate)|sqlite3\.connect|np\.save\w*|joblib\.dump"
)


def list_writes(source):
    """The calls that can make or replace a file, apart from those on a `draft` or inside an open zip `archive`."""
    for call in (node for node in ast.walk(ast.parse(source)) if isinstance(node, ast.Call)):
        owner, _, name = (whole := ast.unparse(call.func)).rpartition(".")
        given = [ast.unparse(node) for node in (*call.args, *(keyword.value for keyword in call.keywords))]
        if (owner, name) != ("draft", "replace") and owner in ("draft", "archive"):
            continue
        to_stream = name == "ZipFile" and re.match(r"\(?(file|stream|target)\b", given[0])
        opens = name in ("open", "fdopen", "ZipFile") and any(re.fullmatch(r"'([wax]|r\+)[bt+]*'", x) for x in given)
        if (
            (opens and not to_stream)
            or (owner and re.fullmatch(WRITING_METHODS, name))
            or re.fullmatch(WRITING_FUNCTIONS, whole)
            or (name == "replace" and owner not in ("", "dataclasses") and len(call.args) == 1)
            or (name == "save" and "book" in owner and call.args)
        ):
            yield name


def test_other_ways_of_writing_are_noticed():
    ways = "path.write_text(x); open(path, mode='a'); path.open('wb'); ZipFile(path, 'w'); frame.to_csv(path); "
    ways += "shutil.copy(a, b); partial.replace(path); TemporaryFile(); book.save(path)"
    assert len(list(list_writes(ways))) == 9


@pytest.mark.thorough
def test_source_code_writes_files_in_no_other_way():
    found = {
        (path.relative_to(ROOT).as_posix(), name)
        for package in ("adjudica", "annotation", "mapping", "scoring")
        for path in (ROOT / package).rglob("*.py")
        for name in list_writes(path.read_text())
    }
    assert found - {(file, name) for file, (_, names) in OTHER_WRITERS.items() for name in names.split()} == set()
