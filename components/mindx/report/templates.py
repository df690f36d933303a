"""Renders a page: one file that fetches nothing."""

from base64 import b64encode

from jinja2 import Environment, PackageLoader, StrictUndefined

import mindx
from mindx.words import figure


def render(page: str, **values: object) -> str:
    templates = Environment(
        loader=PackageLoader(__package__, "pages"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters |= {
        "image": lambda image: f"data:image/png;base64,{b64encode(image).decode()}",
        "show": _show,
        "figure": figure,
    }
    return templates.get_template(page).render(**values, version=mindx.__version__)


def _show(value: object, spec: str) -> str:
    return "undefined" if value is None or value != value else f"{value:{spec}}"
