"""Progress reports never share a line with a result or a message."""

import itertools
import logging
import os
import re
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass

import pytest
import typer

from trope import progress
from trope.cli import MessageHandler
from trope.cli.output import print_records
from trope.records import Failure

pty = pytest.importorskip("pty", reason="Windows has no pseudo-terminals")
termios = pytest.importorskip("termios")

CURSOR_UP = "\x1b[A"
RESULT_LINES = ["first", "second"]


def render_screen(output):
    """Return the non-blank lines that a terminal shows after `output`."""
    lines, row, column = [""], 0, 0
    for token in re.findall(f"{re.escape(CURSOR_UP)}|.", output, re.DOTALL):
        if token == CURSOR_UP:
            row -= 1
        elif token == "\r":
            column = 0
        elif token == "\n":
            row += 1
            lines.append("")
        else:
            lines[row] = lines[row][:column].ljust(column) + token + lines[row][column + 1 :]
            column += 1
    return [line.rstrip() for line in lines if line.strip()]


@contextmanager
def redirect_streams(stdout, stderr):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(sys, "stdout", stdout)
        patch.setattr(sys, "stderr", stderr)
        yield


def print_results(records):
    print_records(records, False, lambda row: row["text"])


def run_in_terminal(records, is_stdout_piped=False):
    """Print `records` in a pseudo-terminal, directly or through `cat`, and return its output."""
    controller, device = pty.openpty()
    termios.tcsetwinsize(device, (24, 80))
    with ExitStack() as stack:
        stdout = stderr = stack.enter_context(os.fdopen(device, "w", encoding="utf-8"))
        if is_stdout_piped:
            process = subprocess.Popen(["cat"], stdin=subprocess.PIPE, stdout=device, text=True)
            stdout = stack.enter_context(process).stdin
        else:
            stdout = stack.enter_context(os.fdopen(os.dup(device), "w", encoding="utf-8"))
        with redirect_streams(stdout, stderr):
            print_results(records)
    output = b""
    with os.fdopen(controller, "rb", buffering=0) as screen, suppress(OSError):  # EIO on Linux
        while chunk := screen.read(4096):
            output += chunk
    return output.decode()


@dataclass
class Row:
    text: str


def iter_rows(between_steps=lambda: None):
    """Yield results from inside one task, with a nested task for each."""
    for text in progress.track_progress("Outer", RESULT_LINES):
        for _ in progress.track_progress("Inner", range(2)):
            between_steps()
        yield Row(text)


def test_bars_are_shown_and_leave_only_the_results():
    output = run_in_terminal(iter_rows())
    assert "Outer" in output and "Inner" in output
    assert render_screen(output) == RESULT_LINES


def test_a_result_starts_at_the_margin_after_the_outer_task_ends_first():
    def iter_after_overlapping_tasks():
        for task, completed_count in [("Outer", 0), ("Inner", 0), ("Outer", 1), ("Inner", 1)]:
            progress.report_progress(task, completed_count, 1)
        yield Row("first")

    assert render_screen(run_in_terminal(iter_after_overlapping_tasks())) == ["first"]


def test_results_that_reach_the_terminal_through_a_pipe_have_their_own_lines():
    output = run_in_terminal(iter_rows(lambda: time.sleep(0.05)), is_stdout_piped=True)
    assert "Outer" in output
    assert render_screen(output) == RESULT_LINES


def test_a_warning_has_its_own_line():
    record = logging.makeLogRecord({"msg": "slow"})
    output = run_in_terminal(iter_rows(lambda: MessageHandler().emit(record)))
    warnings = ["trope: slow"] * 2
    assert render_screen(output) == [*warnings, "first", *warnings, "second"]


def test_a_log_of_both_streams_has_whole_progress_lines(tmp_path, monkeypatch):
    clock = itertools.count(0, 20)
    monkeypatch.setattr("trope.cli.progress_display.monotonic", lambda: next(clock))
    path = tmp_path / "log.txt"
    with path.open("w") as log, redirect_streams(log, log):
        print_results(iter_rows())
    lines = path.read_bytes().decode().splitlines()
    progress_lines = [line for line in lines if line not in RESULT_LINES]
    assert [line for line in lines if line in RESULT_LINES] == RESULT_LINES
    assert progress_lines
    for line in progress_lines:
        assert re.fullmatch(r"(Outer|Inner): +\d+% \d/2 \[.*\]", line)


def test_an_error_that_a_warning_announced_fails_the_command_but_is_not_repeated(
    capsys, monkeypatch
):
    logger = logging.getLogger("trope")
    monkeypatch.setattr(logger, "handlers", [MessageHandler()])

    def iter_failures():
        logger.warning("No model. Only the reading follows.")
        yield Failure("first", "No model.")

    with pytest.raises(typer.Exit):
        print_results(iter_failures())
    assert capsys.readouterr().err == "trope: No model. Only the reading follows.\n"


def test_a_quick_command_writes_no_progress_to_a_log(capsys):
    print_results(iter_rows())
    assert capsys.readouterr() == ("first\nsecond\n", "")
