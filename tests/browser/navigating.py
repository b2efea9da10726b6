from scoring.templatetags.navigation import PARTS


def go(page, title):
    """Opens one of a study's pages as its lead would: by its part, and by More if it is not in the row."""
    part = next((part for part, pages in PARTS.items() if title in [each.title for each in pages]), "Results")
    page.get_by_role("navigation", name="Study").get_by_role("link", name=part).click()
    row = page.get_by_role("navigation", name=part)
    row.wait_for()
    if not (link := row.get_by_role("link", name=title, exact=True)).is_visible():
        row.get_by_text("More").click()
    link.click()
