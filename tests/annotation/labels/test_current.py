"""The arrays and the queries pick the same current ratings, whatever the codebook has been through."""

import random

import pytest

from annotation.labels import Ledger
from annotation.labels.ratings import is_current
from annotation.models import CodebookVersion, Rating, Study
from tests.builders import CODEBOOK, SECOND_FIELD, make_response, rate

FOR_SOME = SECOND_FIELD + 'only = { ward = "a" }\n'
SOURCES = [
    first + second
    for first in (CODEBOOK, CODEBOOK.replace('  { code = "now"', '  { code = "today" },\n  { code = "now"'))
    for second in ("", SECOND_FIELD, FOR_SOME, FOR_SOME.replace("calm", "flat"))
]


@pytest.mark.sampled(1)
@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(("name", "ward", "spelled"), [("ward", "a", "a"), ("WARD", "1", "1.0")])
def test_queries_and_arrays_agree(study, seed, name, ward, spelled):
    chance = random.Random(seed)
    study.imports.create(files=[{"attributes": [name]}])
    responses = [make_response(study, f"i{n}", attributes={name: (spelled, "10")[n % 2]}) for n in range(6)]
    for number in range(2, 10):
        for response in chance.choices(responses, k=8):
            response.study = study
            values = {field.key: chance.choice(field.codes) for field in study.codebook.fields}
            standing = "informed" if chance.random() < 0.1 else "independent"
            rate(response, chance.choice("ab"), {} if chance.random() < 0.2 else values, standing=standing)
        source, keeps = chance.choice(SOURCES).replace('"a" }', f'"{ward}" }}'), chance.random() < 0.3
        CodebookVersion.objects.create(study=study, number=number, source=source, keeps_labels=keeps)
        study = Study.objects.get()
        ledger = Ledger(study)
        current = Rating.objects.filter(pk__in=[pk for coder in ledger.coders for pk in ledger.rating_ids(coder)])
        assert set(Rating.objects.filter(is_current(study))) == {rating for rating in current if rating.values}
