from django import template

from annotation.codebook import Codebook
from mapping.runs.budget import format_dollars

register = template.Library()
register.filter("dollars", format_dollars)


@register.filter
def titled(values: dict[str, str], codebook: Codebook) -> list[str]:
    """Codes by field key, as people read them. The field is named where there are several."""
    fields, several = map(codebook.field, values), len(codebook.fields) > 1
    return [f"{field.title}: " * several + field.title_of(values[field.key]) for field in fields]
