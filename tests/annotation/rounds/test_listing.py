from annotation.rounds.design import Draw
from annotation.rounds.sampling import top_up_round
from tests.annotation.rounds.test_kinds import RANGE, judged
from tests.builders import api_client, make_member, make_round


def test_each_draws_bands_are_listed_from_the_lowest_up(db):
    study = judged(RANGE, ["-50", "-20", "0", "20", "50"], 3)
    make_round(study, per_system=10, mapper="judge")
    top_up_round(study, "main", Draw(per_system=1, mapper="judge"))
    strata = api_client(make_member(study, "lee", "lead")).get("/api/v1/studies/trial/rounds/main/").json()["strata"]
    bands = ["under -30", "-30 to under -10", "-10 to under 10", "10 to under 30", "30 or more"]
    assert [(each["draw"], each["name"]) for each in strata] == [
        (draw, f"alpha · mapper gives {band}") for draw in (1, 2) for band in bands
    ]
