import pytest

from annotation.labels import Ledger
from scoring.analyses.audit import audit_mapper
from scoring.analyses.scope import Scope


@pytest.fixture
def audit(study):
    return lambda mapper="gpt", **options: audit_mapper(Scope(Ledger(study)), mapper, **options)
