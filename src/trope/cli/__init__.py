"""The `trope` command. Each subcommand parses its arguments, calls the library and prints."""

import logging
import os
import re
import sys
import warnings
from collections.abc import Callable
from itertools import pairwise
from typing import Any

import typer
from typer.core import TyperGroup

from trope.cli import (
    benchmark,
    corpus,
    detection,
    doctor,
    finding,
    illustration,
    ranking,
    reading,
    serving,
)
from trope.cli.flags import set_command_parameters
from trope.cli.output import print_message
from trope.errors import TropeError

COMMANDS: dict[str, Callable[..., None]] = {
    "explain": reading.run_explain,
    "find": finding.run_find,
    "illustrate": illustration.illustrate,
    "rank": ranking.rank,
    "detect": detection.detect,
    "train": detection.train,
    "evaluate": detection.evaluate,
    "distill": reading.run_distill,
    "serve": serving.start_server,
    "export": serving.export_answers,
    "doctor": doctor.run_doctor,
}


class CommandGroup(TyperGroup):
    """Records the options of the subcommand that runs, so that messages can name its flags."""

    def resolve_command(self, ctx: Any, args: list[str]) -> Any:
        name, command, remaining_arguments = super().resolve_command(ctx, args)
        set_command_parameters(command.params if command else ())
        return name, command, remaining_arguments


class MessageHandler(logging.Handler):
    """Prints the library's warnings in the same form as its errors."""

    def emit(self, record: logging.LogRecord) -> None:
        print_message(record.getMessage())


app = typer.Typer(
    cls=CommandGroup,
    help="Metaphor in text and images.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command_name, callback in COMMANDS.items():
    app.command(command_name)(callback)
app.add_typer(corpus.app, name="corpus", cls=CommandGroup)
app.add_typer(benchmark.app, name="benchmark", cls=CommandGroup)


def main() -> None:
    """Run the command in `sys.argv`. A `TropeError` prints one line and exits with status 1."""
    _configure_libraries()
    logging.getLogger("trope").handlers = [MessageHandler()]
    sys.stdout.reconfigure(encoding="utf-8", errors="backslashreplace")  # type: ignore[union-attr]
    try:
        app(_insert_default_ray_address(sys.argv[1:]), prog_name="trope")
    except TropeError as error:
        print_message(str(error))
        sys.exit(1)


def _configure_libraries() -> None:
    """Turn off the model libraries' telemetry, and their logging, which would obscure ours."""
    os.environ.setdefault("HF_HUB_DISABLE_TELEMETRY", "1")
    for library in ("TRANSFORMERS", "DIFFUSERS", "HF_HUB"):
        os.environ.setdefault(f"{library}_VERBOSITY", "critical")
    if not sys.stderr.isatty():
        os.environ.setdefault("HF_HUB_DISABLE_PROGRESS_BARS", "1")
        os.environ.setdefault("TQDM_DISABLE", "1")
    if not sys.warnoptions:
        warnings.simplefilter("ignore")


def _insert_default_ray_address(arguments: list[str]) -> list[str]:
    """Rewrite a bare `--ray` as `--ray=local`, since Typer has no option with an optional value."""
    rewritten = []
    for argument, next_argument in pairwise([*arguments, ""]):
        has_address = re.fullmatch(r"auto|local|\S+:\d+", next_argument)
        rewritten.append("--ray=local" if argument == "--ray" and not has_address else argument)
    return rewritten
