from django import template

from mapping.runs.budget import format_dollars

register = template.Library()
register.filter("dollars", format_dollars)
