"""The package's HTML templates, in which every value is escaped."""

from importlib.resources import files

import jinja2

_ENVIRONMENT = jinja2.Environment(loader=jinja2.PackageLoader("trope", ""), autoescape=True)
_ENVIRONMENT.filters["percent"] = "{:.0%}".format
_ENVIRONMENT.filters["thousands"] = "{:,}".format


def load_template(path: str) -> jinja2.Template:
    """Load a template with autoescaping, and the filters `percent` and `thousands`.

    Args:
        path: the template's path in the `trope` package, such as "data/cards.html".
    """
    return _ENVIRONMENT.get_template(path)


def read_asset(path: str) -> str:
    """Return the text of a script or a style sheet.

    Args:
        path: its path in the `trope` package, such as "data/cards.css".
    """
    return files("trope").joinpath(path).read_text("utf-8")
