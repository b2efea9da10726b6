from annotation.models import Round
from tests.browser.navigating import go
from tests.builders import make_member
from tests.scoring.corrected.test_planner import make_pilot


def test_a_lead_names_a_margin_chooses_the_advised_design_and_draws_it(visit):
    known, _ = make_pilot(0.03)
    page = visit(make_member(known.study, "lee", "lead"))
    go(page, "Plan")
    page.get_by_label("Margin").fill("4")
    page.get_by_role("button", name="Plan").click()
    page.get_by_role("row").filter(has_text="Advised").get_by_role("link").click()
    page.wait_for_url("**design=confirm")
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    count = int((button := page.get_by_role("button", name="Draw")).inner_text().split()[1])
    button.dblclick()
    page.get_by_role("alert").or_(page.get_by_text(f"Drew {count} responses")).wait_for()
    assert [(r.confirm, r.picks.count()) for r in Round.objects.order_by("id")] == [(None, 100), (0.25, count)]
