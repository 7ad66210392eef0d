"""The one way to fill in a file from `templates/`."""

from functools import cache

import jinja2


def render(template: str, /, **values: object) -> str:
    """A missing value is an error, and values are escaped in `.html` templates."""
    return _environment().get_template(template).render(values)


def clip(text: str, limit: int) -> str:
    """Keep the head and the tail: set-up is at one end of an output and the traceback at the other."""
    if len(text) <= limit:
        return text
    head = limit // 3
    return f"{text[:head]}\n[... {len(text) - limit:,} characters left out ...]\n{text[head - limit :]}"


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("aide_tree.templates", "."),
        undefined=jinja2.StrictUndefined,
        autoescape=jinja2.select_autoescape(["html"]),
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
        auto_reload=False,
    )
    environment.filters.update(clip=clip, repr=repr)
    return environment
