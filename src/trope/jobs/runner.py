"""Running a task over entries: each distinct content once, and every row in input order."""

from collections import deque
from collections.abc import Callable, Collection, Generator, Iterable
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path

from trope import progress
from trope.data import writers
from trope.data.images import EncodedImage, get_image_name
from trope.data.rows import Row
from trope.data.sources import Entry
from trope.jobs.batching import Executor, ResultBatches, compute_full_batches, compute_timed_batches
from trope.jobs.journal import Journal
from trope.jobs.listing import FingerprintGetter, Listing, list_entries, relist_unfinished_entries
from trope.jobs.output import open_journal, write_output
from trope.jobs.report import JobReport
from trope.jobs.summary import Summary
from trope.jobs.tasks import Task
from trope.records import Failure, as_dict

MAX_ROUNDS = 3
"""How many times a file that changes while it is being read is attempted."""


def run_job(
    task: Task,
    entries: Iterable[Entry],
    output: Path | None = None,
    overwrite: bool = False,
    executor: Executor | None = None,
    on_row: Callable[[Row], object] | None = None,
    report: JobReport | None = None,
) -> Summary:
    """Compute a result for each entry, reusing those in the journal of `output`.

    Args:
        task: computes the results.
        entries: the input, which is consumed whole before any result is computed.
        output: the table or report to write. Without one, nothing is kept for a later run.
        overwrite: whether `output` may be replaced although it is not this job's own.
        executor: where to compute. By default, in this process.
        on_row: called with each output row, in order.
        report: the settings of `output`, if that is an HTML report.

    Raises:
        TropeError: the input or the task's settings are invalid, or `output` cannot be written.
    """
    if executor is None:
        executor = compute_timed_batches if output else compute_full_batches
    # A fingerprint may need a model's revision, and matters only to a journal that is kept.
    get_fingerprint = task.get_fingerprint if output else task.describe_cells
    summary = Summary()
    with open_journal(output, overwrite) as journal:
        listing = list_entries(entries, journal, get_fingerprint)
        column_names = _rename_conflicting_columns(listing.cell_types, task)
        job = _Job(task, journal, executor, get_fingerprint, summary)
        with closing(job.iter_rows(column_names, on_row, report is not None)) as rows:
            if output:
                writers.require_format(output, listing.row_count)
                schema = _create_schema(task, listing, column_names)
                write_output(output, schema, rows, journal, overwrite, report)
            else:
                deque(rows, maxlen=0)
    return summary


@dataclass
class _Job:
    """Computes the pending entries of a journal in rounds.

    A result is stored only if its file is still the one that was hashed for its key. The entries
    that this leaves without a result are hashed again and computed in the next round.
    """

    task: Task
    journal: Journal
    executor: Executor
    get_fingerprint: FingerprintGetter
    summary: Summary
    total_count: int = 0

    def iter_rows(
        self, column_names: dict[str, str], on_row: Callable[[Row], object] | None, is_report: bool
    ) -> Generator[Row, None, None]:
        """Yield each entry's result, joined with its cells under `column_names`."""
        with closing(self._iter_results()) as results:
            for entry, stored_result in results:
                result = _apply_image_name(stored_result, entry)
                self.summary.count_result(result)
                copied_names = [name for name in entry.cells if name in column_names]
                row = result | {column_names[name]: entry.cells[name] for name in copied_names}
                if on_row is not None:
                    on_row(row)
                if is_report and isinstance(entry.image, EncodedImage):
                    row = row | {"image": entry.image}  # its thumbnail cannot be read from a path
                yield row

    def _iter_results(self) -> Generator[tuple[Entry, Row], None, None]:
        next_id = 1
        for round_index in range(MAX_ROUNDS):
            if round_index:
                relist_unfinished_entries(self.journal, next_id, self.get_fingerprint)
            with closing(self._start_round()) as batches:
                for entry_id, key, entry in self.journal.iter_entries(next_id):
                    result = self._wait_for_result(key, batches)
                    if result is None:
                        next_id = entry_id
                        break
                    yield entry, result
                else:
                    return
        for _, key, entry in self.journal.iter_entries(next_id):
            yield entry, self.journal.get_result(key) or _create_unstable_file_failure(entry)

    def _start_round(self) -> ResultBatches:
        """Return a generator that computes nothing, and loads no model, until it is advanced."""
        pending_count = self.journal.count_pending()
        self.total_count = self.summary.computed + pending_count
        progress.report_progress(self.task.name, self.summary.computed, self.total_count)
        return self.executor(self.task, self.journal.iter_pending(), pending_count)

    def _wait_for_result(self, key: bytes, batches: ResultBatches) -> Row | None:
        """Store batches until `key` has a result. Return None if the round ends without one."""
        while (result := self.journal.get_result(key)) is None:
            batch = next(batches, None)
            if batch is None:
                return None
            valid_results = [pair for pair in batch if not self.journal.has_file_changed(pair[0])]
            self.journal.store_results(valid_results, self.task.has_reusable_results)
            self.summary.computed += len(valid_results)
            progress.report_progress(self.task.name, self.summary.computed, self.total_count)
        return result


def _create_unstable_file_failure(entry: Entry) -> Row:
    name = get_image_name(entry.image)
    error = f"{name} keeps changing while it is read. Run the command again once it is complete."
    return as_dict(Failure(entry.text, error, image=name, page=entry.page))


def _apply_image_name(result: Row, entry: Entry) -> Row:
    """Put the entry's image name in a result that was computed from a duplicate of that image."""
    if entry.image is None:
        return result
    name, duplicate_name = get_image_name(entry.image), result["image"]
    if name == duplicate_name:
        return result
    renamed = result | {"image": name}
    if "error" in result and duplicate_name:
        renamed["error"] = result["error"].replace(duplicate_name, str(entry.image))
    return renamed


def _rename_conflicting_columns(input_names: Collection[str], task: Task) -> dict[str, str]:
    """Map each input column to its output name, prefixing one that a result column also has."""
    replaced_names = task.list_replaced_columns(input_names)
    output_names = {name: name for name in input_names if name not in replaced_names}
    reserved_names = {*task.list_columns(), "image", "error"}
    used_names = reserved_names | output_names.keys()
    for name in output_names:
        if name in reserved_names:
            while output_names[name] in used_names:
                output_names[name] = f"input_{output_names[name]}"
            used_names.add(output_names[name])
    return output_names


def _create_schema(task: Task, listing: Listing, column_names: dict[str, str]) -> writers.Schema:
    schema = {}
    for name in (*task.list_columns(), "error"):
        if name != "page" or listing.has_pages:
            schema[name] = writers.RESULT_TYPES.get(name, str)
    for name, output_name in column_names.items():
        schema[output_name] = writers.resolve_column_type(listing.cell_types[name])
    return schema
