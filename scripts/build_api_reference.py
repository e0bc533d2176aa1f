"""Write docs/api.md from the signatures and docstrings of trope's public names.

python -m scripts.build_api_reference
"""

import inspect
import re
import textwrap
from dataclasses import is_dataclass
from pathlib import Path

import trope

OUTPUT = Path(__file__).parents[1] / "docs" / "api.md"
INTRODUCTION = """# API reference

Every name that `import trope` gives. `python -m scripts.build_api_reference` writes this page from
the docstrings. The source has the type annotations."""
PRIVATE_BASE_NAMES = ("ModelOwner",)
"""Base classes whose methods are documented as their subclass's."""
SECTION_PATTERN = re.compile(r"^(Args|Attributes|Returns|Yields|Raises):\n((?: {4}.*\n?)+)", re.M)


def format_signature(name, function):
    signature = inspect.signature(function)
    parameters = []
    for parameter in signature.parameters.values():
        if parameter.name != "self":
            parameters.append(parameter.replace(annotation=parameter.empty))
    text = re.sub(r"<function .*? at 0x\w+>|<factory>", "...", str(inspect.Signature(parameters)))
    return f"```text\n{textwrap.fill(name + text, 100, subsequent_indent='    ')}\n```"


def format_section(match):
    """Convert one Google-style section of a docstring to Markdown."""
    title, body = match.groups()
    if title in ("Returns", "Yields"):
        return f"**{title}:** {' '.join(body.split())}\n"
    items = []
    for item in re.split(r"\n {4}(?=\S)", body):
        names, _, description = " ".join(item.split()).partition(": ")
        items.append(f"- `{names}`: {description}")
    return f"**{title}:**\n\n" + "\n".join(items) + "\n"


def format_docstring(value):
    return SECTION_PATTERN.sub(format_section, inspect.getdoc(value) or "").strip()


def iter_public_members(public_class):
    members = {}
    for base in reversed(public_class.__mro__):
        if base is public_class or base.__name__ in PRIVATE_BASE_NAMES:
            members |= vars(base)
    for name, member in members.items():
        if not name.startswith("_") and isinstance(member, property):
            yield name, member
        elif not name.startswith("_") and inspect.isroutine(getattr(public_class, name)):
            yield name, getattr(public_class, name)


def iter_blocks(name):
    value = getattr(trope, name)
    yield f"## {name}"
    is_settings = is_dataclass(value) and not hasattr(value, "_repr_html_")
    if is_settings or not inspect.isclass(value):
        yield format_signature(f"trope.{name}", value)
    yield format_docstring(value)
    for member_name, member in iter_public_members(value) if inspect.isclass(value) else ():
        yield f"### {name}.{member_name}"
        if not isinstance(member, property):
            yield format_signature(member_name, member)
        yield format_docstring(member)


def build_reference():
    names = sorted(trope.__all__, key=lambda name: (name[0].isupper(), name))
    blocks = [block for name in names for block in iter_blocks(name)]
    return "\n\n".join([INTRODUCTION, *blocks]) + "\n"


if __name__ == "__main__":
    OUTPUT.write_text(build_reference(), "utf-8")
