"""Filling in HTML templates. Every value is escaped, so users' names stay text."""

import base64

from jinja2 import Environment, PackageLoader, StrictUndefined

_TEMPLATES = Environment(
    loader=PackageLoader("nashplane.studies"),
    autoescape=True,
    undefined=StrictUndefined,
    trim_blocks=True,
)


def render(template: str, **values: object) -> str:
    """One of the package's templates, filled in."""
    return _TEMPLATES.get_template(template).render(values)


def image_address(image: bytes, kind: str = "png") -> str:
    """An address that holds a PNG or SVG image itself."""
    media = "svg+xml" if kind == "svg" else kind
    return f"data:image/{media};base64,{base64.b64encode(image).decode()}"
