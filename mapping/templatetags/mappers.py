from django import template

from annotation.codebook import Codebook
from mapping.runs.budget import format_dollars

register = template.Library()
register.filter("dollars", format_dollars)


@register.simple_tag
def titled(values: dict[str, str], criteria: dict[str, str], codebook: Codebook) -> list[tuple[str, str]]:
    """Codes by field key, as people read them. The field is named where there are several."""
    fields, several = map(codebook.field, values), len(codebook.fields) > 1
    return [(criteria.get(f.key, f.title).rstrip(".") * several, f.title_rounded(values[f.key])) for f in fields]
