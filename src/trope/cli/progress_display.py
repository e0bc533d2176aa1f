"""Progress on stderr: bars on a terminal, and occasional whole lines anywhere else."""

import os
import stat
import sys
from time import monotonic

from tqdm import tqdm

LINE_INTERVAL_SECONDS = 30


class ProgressDisplay:
    """Shows progress so that it never shares a line with other output."""

    def __init__(self) -> None:
        self._uses_bars = sys.stderr.isatty()
        self._bars: dict[str, tqdm] = {}
        self._start_times: dict[str, float] = {}
        self._last_line_times: dict[str, float] = {}

    def update_task(self, task: str, completed_count: int, total_count: int) -> None:
        """The `ProgressListener`. `total_count` is 0 if it is unknown."""
        if 0 < total_count <= completed_count:
            self._start_times.pop(task, None)
            self._close_bar(task)
            return
        if task not in self._start_times:
            if completed_count == total_count:  # possibly a task with no items
                return
            self._start_times[task] = self._last_line_times[task] = monotonic()
        if self._uses_bars:
            self._update_bar(task, completed_count, total_count)
        elif monotonic() - self._last_line_times[task] >= LINE_INTERVAL_SECONDS:
            self._print_line(task, completed_count, total_count)

    def print_result(self, text: str) -> None:
        """Print `text` on stdout, with the bars hidden."""
        if self._uses_bars and stat.S_ISFIFO(os.fstat(sys.stdout.fileno()).st_mode):
            # A program such as `tee` writes to the terminal later, when a bar would be back.
            self.close()
            self._uses_bars = False
        with tqdm.external_write_mode():
            print(text, flush=True)

    def close(self) -> None:
        """Remove the bars."""
        for task in reversed(list(self._bars)):
            self._close_bar(task)

    def _update_bar(self, task: str, completed_count: int, total_count: int) -> None:
        if task not in self._bars:
            total = total_count or None
            self._bars[task] = tqdm(desc=task, total=total, leave=False, disable=False)
        bar = self._bars[task]
        bar.update(completed_count - bar.n)

    def _close_bar(self, task: str) -> None:
        if task in self._bars:
            self._bars.pop(task).close()
            # tqdm returns the cursor to the margin only after the top bar.
            print("\r", end="", file=sys.stderr, flush=True)

    def _print_line(self, task: str, completed_count: int, total_count: int) -> None:
        self._last_line_times[task] = monotonic()
        elapsed = self._last_line_times[task] - self._start_times[task]
        line = tqdm.format_meter(completed_count, total_count, elapsed, ncols=0, prefix=task)
        print(line, file=sys.stderr, flush=True)
