"""Translates the parameter names in the library's messages to the running command's flags."""

import ast
import re
import shlex
from collections.abc import Iterable

from typer.core import TyperOption

from trope.errors import replace_parameter_references

FLAG_ALIASES = {
    "Chat.model": ("--reader", "--chat", "--vision-model"),
    "Chat.url": ("--reader-url", "--chat-url", "--vision-url"),
    "Drawing.model": ("--model",),
    "Drawing.url": ("--image-url",),
    "judge": ("--vision-model",),
    "judge.url": ("--vision-url",),
    "reader": ("--chat", "--vision-model"),
    "url": ("--image-url", "--reader-url", "--chat-url", "--vision-url"),
    "vision": ("--vision-model",),
}
"""The flags, in order of preference, of parameters whose flag cannot be derived from their name."""

# A global, not a context variable: worker threads log warnings too.
_options_by_flag: dict[str, TyperOption] = {}


def set_command_parameters(parameters: Iterable[object]) -> None:
    """Record the running command's options, given all of its Typer parameters."""
    _options_by_flag.clear()
    for parameter in parameters:
        if isinstance(parameter, TyperOption):
            _options_by_flag.update(dict.fromkeys(parameter.opts, parameter))


def translate_parameters(message: str) -> str:
    """Replace each backticked parameter in `message` with the running command's flag.

    `detector` becomes --detector, `overwrite=True` --overwrite, `binding=False` --no-binding, and
    `method="semd"` --method semd. Anything for which the command has no flag stays unchanged.
    """
    return replace_parameter_references(message, _translate_reference)


def _translate_reference(parameter: str, value_source: str | None) -> str | None:
    flag = _find_flag(parameter)
    if flag is None or value_source is None:
        return flag
    try:
        value = ast.literal_eval(value_source)
    except (SyntaxError, ValueError):
        return None
    if value is True:
        return flag
    option = _options_by_flag[flag]
    if value is False and option.secondary_opts:
        return option.secondary_opts[0]
    if option.is_flag or value is False or not isinstance(value, str | int | float):
        return None
    return f"{flag} {shlex.quote(str(value))}"


def _find_flag(parameter: str) -> str | None:
    derived_flag = "--" + re.sub(r"[_.]", "-", parameter)
    repeatable_flag = derived_flag.removesuffix("s")  # `loras` is given as a repeated --lora
    for flag in (derived_flag, *FLAG_ALIASES.get(parameter, ())):
        if flag in _options_by_flag:
            return flag
    if repeatable_flag in _options_by_flag and _options_by_flag[repeatable_flag].multiple:
        return repeatable_flag
    return None
