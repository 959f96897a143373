"""Jinja2, with every value escaped."""

import re
from functools import cache
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

OVERRIDES = re.compile(r"[\u202a-\u202e]")
"""These would let a user's text reverse the order of the words after it."""


def render(template: str, **values: Any) -> str:
    return OVERRIDES.sub("", _environment().get_template(template).render(values))


@cache
def _environment() -> Environment:
    return Environment(
        loader=PackageLoader("labeljury.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
