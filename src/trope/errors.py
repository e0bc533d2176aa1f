"""The errors that a user can act on, and the argument checks that raise them."""

import re
from collections.abc import Callable, Iterable
from importlib.util import find_spec

EXTRAS = {"web": "gradio", "ray": "ray"}
"""Maps each optional extra to a module that it installs."""
MAX_RANDOM_SEED = 2**32 - 1
"""The largest seed that NumPy and scikit-learn accept."""
_PARAMETER_REFERENCE = re.compile(
    r"""
    (?<!\w) (?: '[^']*' | "[^"]*" ) (?!\w)  # quoted user text, consumed so that it stays unchanged
    | (?<![^\s(])                           # backticks inside a word or a path are user text too
      ` (?P<parameter>[A-Za-z][\w.]*) (?: = (?P<value>[^`]+) )? `
      (?= (?:'s)? [.,;:)]* (?:\s|$) )
    """,
    re.VERBOSE,
)


class TropeError(Exception):
    """Invalid input or a missing resource.

    Args:
        message: The cause, then the fix. It names parameters in backticks, and its whitespace is
            collapsed so that it is one line.
    """

    def __init__(self, message: str) -> None:
        super().__init__(" ".join(message.split()))


class ModelError(TropeError):
    """A model cannot be loaded or reached, so every input would fail in the same way."""


class SafetyCheckerError(TropeError):
    """The pipeline's safety checker replaced the generated image with a blank one."""

    def __init__(self) -> None:
        super().__init__("The model's safety checker blocked the image. Try another `seed`.")


def replace_parameter_references(
    message: str, translate: Callable[[str, str | None], str | None]
) -> str:
    """Rewrite the backticked parameters in a message for another interface.

    Args:
        message: An error, a warning or a note. Backticks in quoted text or in a path are ignored.
        translate: Called with a parameter's name and the source text after `=`, if there is any.
            It returns the replacement, or None to keep the reference.
    """

    def replace_reference(match: re.Match[str]) -> str:
        replacement = translate(match["parameter"], match["value"]) if match["parameter"] else None
        return match[0] if replacement is None else replacement

    return _PARAMETER_REFERENCE.sub(replace_reference, message)


def get_install_command(extra: str) -> str:
    """Return the shell command that installs the optional `extra`."""
    return f"pip install 'trope[{extra}]'"


def require_extra(extra: str, feature: str) -> None:
    """Check that an optional extra is installed.

    Args:
        extra: A key of `EXTRAS`.
        feature: What needs the extra. It is the subject of the error message.

    Raises:
        TropeError: If the extra is not installed.
    """
    if not find_spec(EXTRAS[extra]):
        raise TropeError(f"{feature} needs the {extra} extra. Run `{get_install_command(extra)}`.")


def require_choice(parameter: str, value: object, choices: Iterable[object]) -> None:
    """Check that an argument is one of the valid choices.

    Args:
        parameter: The parameter's name, without backticks.
        value: The argument.
        choices: The valid values.

    Raises:
        TropeError: If `value` is not in `choices`.
    """
    choices = list(choices)
    if value not in choices:
        listing = ", ".join(map(str, choices))
        raise TropeError(f"Unknown value {value!r} for `{parameter}`. Choose from: {listing}.")


def require_range(parameter: str, value: float, minimum: float, maximum: float) -> None:
    """Check that an argument lies in a closed interval.

    Args:
        parameter: The parameter's name, without backticks.
        value: The argument.
        minimum: The smallest valid value.
        maximum: The largest valid value.

    Raises:
        TropeError: If `value` is outside the interval or is NaN.
    """
    if not minimum <= value <= maximum:
        raise TropeError(f"`{parameter}` is {value}. Give a value from {minimum} to {maximum}.")
