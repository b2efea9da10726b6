from django import template

from annotation.codebook import Codebook
from mapping.runs.budget import format_dollars

register = template.Library()
register.filter("dollars", format_dollars)


@register.simple_tag
def titled(values: dict[str, str], criteria: dict[str, str], codebook: Codebook) -> list[tuple[str, str]]:
    """Codes by field key, as people read them. The field is named where there are several."""
    fields, several = map(codebook.field, values), len(codebook.fields) > 1
    return [(criteria.get(field.key, field.title) * several, field.title_of(values[field.key])) for field in fields]
