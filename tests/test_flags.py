"""The library names parameters, and the command translates them to flags."""

import ast
import logging
import re
from pathlib import Path

import pytest
import typer

import trope
from tests.support.tables import write_table
from trope.cli import app
from trope.cli.flags import FLAG_ALIASES, set_command_parameters, translate_parameters


def get_subcommand(name):
    return typer.main.get_command(app).commands[name]


def list_flags(command):
    """Return the flags of a command and of all its subcommands."""
    flags = set()
    for parameter in command.params:
        flags.update(parameter.opts, parameter.secondary_opts)
    for subcommand in getattr(command, "commands", {}).values():
        flags |= list_flags(subcommand)
    return {flag for flag in flags if flag.startswith("--")}


def iter_string_literals(path):
    """Yield a module's string constants, except docstrings."""
    nodes = list(ast.walk(ast.parse(path.read_text("utf-8"))))
    docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
    for node in nodes:
        if (
            isinstance(node, ast.Constant)
            and isinstance(node.value, str)
            and node not in docstrings
        ):
            yield node.value


@pytest.mark.parametrize(
    ("subcommand", "message", "expected"),
    [
        ("detect", "Choose another `detector`.", "Choose another --detector."),
        ("detect", "Pass `overwrite=True`, or `text_column`", "Pass --overwrite, or --text-column"),
        ("train", 'Add `method="semd"` (or `seed=3`).', "Add --method semd (or --seed 3)."),
        ("illustrate", "Pass `binding=False`.", "Pass --no-binding."),
        ("illustrate", "Try `style='ink wash'`.", "Try --style 'ink wash'."),
        ("illustrate", "Drop `loras` or `Drawing.url`.", "Drop --lora or --image-url."),
        ("illustrate", "`Chat.url` needs `Chat.model`.", "--reader-url needs --reader."),
        (
            "explain",
            "The user's `scene` and the rows' `tenor`",
            "The user's --scene and the rows' --tenor",
        ),
    ],
)
def test_parameters_are_translated_to_flags(subcommand, message, expected):
    set_command_parameters(get_subcommand(subcommand).params)
    assert translate_parameters(message) == expected


@pytest.mark.parametrize(
    "message",
    [
        "This command has no `seed`, no `inputs` flag and no `explains`.",
        "It has no negative flag for `overwrite=False` or `detector=None`.",
        "Run `trope train` or `pip install 'trope[ray]'`.",
        "There is no column 'the `device` column'.",
        'The text "it\'s a `device` too" is too long.',
        "ads/`device` and `device`.csv cannot be read.",
    ],
)
def test_user_text_and_absent_flags_are_not_translated(message):
    set_command_parameters(get_subcommand("detect").params)
    assert translate_parameters(message) == message


def test_every_flag_alias_exists():
    assert set().union(*FLAG_ALIASES.values()) <= list_flags(typer.main.get_command(app))


def test_the_library_names_a_parameter_where_the_command_names_a_flag(command, tmp_path):
    table = write_table(tmp_path / "in.csv", "text", [("Time is a thief",)])
    output = tmp_path / "out.csv"
    output.touch()
    with pytest.raises(trope.TropeError, match="pass `overwrite=True`"):
        trope.filter_corpus(table, output)
    assert "pass --overwrite." in command("corpus", "filter", table, "-o", output).err


def test_warnings_and_row_errors_name_flags(command, monkeypatch):
    def diagnose_with_failure():
        logging.getLogger("trope").warning("Try `clear_cache=True`.")
        return trope.Failure(None, "Or `clear_cache`.")

    monkeypatch.setattr(trope, "doctor", diagnose_with_failure)
    result = command("doctor", "--json")
    assert result.err == "trope: Try --clear-cache.\ntrope: Or --clear-cache.\n"
    assert (result.status, result.records[0]["error"]) == (1, "Or `clear_cache`.")


def test_no_library_message_names_a_flag():
    flags = list_flags(typer.main.get_command(app))
    package_directory = Path(trope.__file__).parent
    violations = []
    for path in package_directory.rglob("*.py"):
        # The web page is an interface too: it tells its operator which flag `trope serve` needs.
        if path.relative_to(package_directory).parts[0] in ("cli", "web"):
            continue
        for literal in iter_string_literals(path):
            # A complete command line is valid advice for a caller in Python too.
            prose = re.sub(r"`trope [^`]*`", "", literal)
            if flags.intersection(re.findall(r"(?<![\w-])--[a-z-]+", prose)):
                violations.append(f"{path.relative_to(package_directory)}: {literal}")
    assert violations == []
