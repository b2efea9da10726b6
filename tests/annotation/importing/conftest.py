import json

import pytest

from annotation.importing.importer import import_files
from annotation.importing.options import ImportOptions


@pytest.fixture
def write(tmp_path):
    """Text or bytes as they are, or a list of records as JSON Lines."""

    def write(content, name=None):
        path = tmp_path / (name or f"file{len(list(tmp_path.iterdir())) + 1}.csv")
        if isinstance(content, list):
            content = "".join(json.dumps(record) + "\n" for record in content)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return write


@pytest.fixture
def load(study, write):
    def load(*contents, into=study, dry_run=False, progress=None, **options):
        files = [write(content) for content in contents]
        return import_files(into, files, ImportOptions(**options), dry_run=dry_run, progress=progress)

    return load
