"""A job's output file and the journal directory beside it."""

import os
import shutil
import sqlite3
import stat
import tempfile
from collections.abc import Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from trope import files
from trope.data import writers
from trope.data.paths import is_directory
from trope.data.rows import Row
from trope.errors import TropeError
from trope.jobs.journal import FILE_NAME, Journal
from trope.jobs.report import JobReport

# A quota or a file size limit is reported as a failed write.
SQLITE_DISK_FULL_ERRORS = ("SQLITE_FULL", "SQLITE_IOERR_WRITE")
SQLITE_DAMAGE_ERRORS = ("SQLITE_CORRUPT", "SQLITE_NOTADB")


def get_journal_directory(output: Path) -> Path:
    """Return the hidden directory beside `output` that holds its journal."""
    name = f".{output.name}.trope"
    if len(os.fsencode(name)) > files.MAX_NAME_BYTES:
        name = f".{files.compute_fingerprint(output.name)}.trope"
    return output.with_name(name)


@contextmanager
def open_journal(output: Path | None, overwrite: bool) -> Iterator[Journal]:
    """Open the journal of `output`, or without an output a temporary one.

    Raises:
        TropeError: `output` cannot be written, another run holds the journal, or the block fails
            with a file system or database error.
    """
    if output is None:
        with (
            _translate_storage_errors(Path(tempfile.gettempdir(), FILE_NAME)),
            tempfile.TemporaryDirectory() as directory,
            closing(Journal(Path(directory))) as journal,
        ):
            yield journal
        return
    directory_path = _create_journal_directory(output, overwrite)
    with (
        _translate_storage_errors(output, directory_path),
        closing(Journal(directory_path)) as journal,
    ):
        try:
            yield journal
        except TropeError:
            if journal.is_empty():
                shutil.rmtree(directory_path, ignore_errors=True)
            raise


def write_output(
    output: Path,
    schema: writers.Schema,
    rows: Iterable[Row],
    journal: Journal,
    overwrite: bool,
    report: JobReport | None = None,
) -> None:
    """Write `rows` inside the journal's directory, and rename the finished file to `output`.

    Args:
        output: the table or report.
        schema: its columns.
        rows: its rows, which are computed as they are consumed.
        journal: the job's journal, in which all entries are listed.
        overwrite: whether `output` may be replaced although it is not this job's own.
        report: the settings of `output`, if that is an HTML report.

    Raises:
        TropeError: `output` exists, is not this job's unedited output, and `overwrite` is false.
    """
    # Only a file that is already there can be this job's. Its entries may change while it runs.
    job_digest = _compute_output_digest(journal, report) if output.exists() else b""
    _require_replaceable(output, journal, job_digest, overwrite)
    temporary_path = journal.directory / "partial" / output.name
    shutil.rmtree(temporary_path.parent, ignore_errors=True)
    temporary_path.parent.mkdir()
    writers.write_rows(temporary_path, schema, rows, report.options if report else None)
    with temporary_path.open("r+b") as file:
        os.fsync(file)
    _require_replaceable(output, journal, job_digest, overwrite)  # days may have passed
    journal.record_output(_compute_output_digest(journal, report), temporary_path)
    files.replace_keeping_permissions(temporary_path, output)


def _compute_output_digest(journal: Journal, report: JobReport | None) -> bytes:
    report_fingerprint = report.get_fingerprint() if report else ""
    return journal.compute_job_digest() + report_fingerprint.encode()


def _require_replaceable(
    output: Path, journal: Journal, job_digest: bytes, overwrite: bool
) -> None:
    if overwrite:
        files.require_output_available(output, overwrite)
    elif output.exists() and not journal.is_own_output(job_digest, output):
        raise TropeError(
            f"{output} already exists, and was edited or came from other input, models, settings"
            " or another version of trope. Choose another name or pass `overwrite=True`."
        )


def _create_journal_directory(output: Path, overwrite: bool) -> Path:
    writers.require_format(output)
    directory = get_journal_directory(output)
    files.require_output_available(output, overwrite or is_directory(directory))
    try:
        directory.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise files.create_write_error(output, error) from None
    with suppress(OSError):
        _restrict_to_readers(directory, output)
    return directory


def _restrict_to_readers(directory: Path, output: Path) -> None:
    """Close `directory`, which holds the same results, to those who cannot read `output`."""
    output_mode = output.stat().st_mode
    directory_mode = stat.S_IMODE(directory.stat().st_mode)
    if not output_mode & stat.S_IRGRP:
        directory_mode &= ~stat.S_IRWXG
    if not output_mode & stat.S_IROTH:
        directory_mode &= ~stat.S_IRWXO
    directory.chmod(directory_mode)


@contextmanager
def _translate_storage_errors(
    output: Path, journal_directory: Path | None = None
) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:  # the reader of standard output has exited
        raise
    except (OSError, sqlite3.Error) as error:
        raise _create_storage_error(error, output, journal_directory) from error


def _create_storage_error(
    error: OSError | sqlite3.Error, output: Path, journal_directory: Path | None
) -> TropeError:
    sqlite_name = getattr(error, "sqlite_errorname", "")
    cause = getattr(error, "strerror", None) or error
    if journal_directory and not is_directory(journal_directory):
        deleted = journal_directory if is_directory(output.parent) else output.parent
        return TropeError(
            f"{output} cannot be written: the directory {deleted} was deleted or moved during"
            " the run. Run the command again."
        )
    if sqlite_name == "SQLITE_BUSY":
        return TropeError(f"Another run is writing {output}. Wait for it to end.")
    if sqlite_name in SQLITE_DAMAGE_ERRORS:
        return TropeError(f"The journal {journal_directory} is damaged. Delete it.")
    is_disk_full = getattr(error, "errno", None) in files.DISK_FULL_ERRNOS
    if is_disk_full or sqlite_name in SQLITE_DISK_FULL_ERRORS:
        resumption = " and run the same command to resume" if journal_directory else ""
        return TropeError(
            f"{output} cannot be written ({cause}). Free some disk space{resumption}."
        )
    if isinstance(error, OSError):
        return files.create_write_error(output, error)
    return TropeError(
        f"The journal of {output} cannot be used ({cause}). Check the permissions of"
        f" {journal_directory or output.parent}, or choose a shorter path."
    )
