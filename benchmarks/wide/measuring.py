"""The time and memory of a call, as medians of runs that alternate. Requires Linux with glibc."""

import ctypes
import gc
import os
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median
from typing import NamedTuple

RUN_COUNT = 3
RESET_PEAK_MEMORY = "5"


class Measurement(NamedTuple):
    """`megabytes` is how far the resident memory rose during the call."""

    seconds: float
    megabytes: float


def measure_alternately(functions):
    """Return the median `Measurement` of each function, which takes a path that it may write."""
    runs = [[measure_call(function) for function in functions] for _ in range(RUN_COUNT)]
    medians = []
    for measurements in zip(*runs, strict=True):
        seconds, megabytes = zip(*measurements, strict=True)
        medians.append(Measurement(median(seconds), median(megabytes)))
    return medians


def measure_call(function):
    """Call `function` once, with an empty result cache."""
    with tempfile.TemporaryDirectory() as directory:
        os.environ["TROPE_CACHE"] = directory
        gc.collect()
        ctypes.CDLL(None).malloc_trim(0)  # or the call would reuse what an earlier one freed
        Path("/proc/self/clear_refs").write_text(RESET_PEAK_MEMORY)
        initial_megabytes = _read_peak_megabytes()
        start_time = time.perf_counter()
        function(Path(directory, "output.csv"))
        seconds = time.perf_counter() - start_time
        return Measurement(seconds, _read_peak_megabytes() - initial_megabytes)


def run_python(*arguments):
    subprocess.run([sys.executable, *map(str, arguments)], check=True, capture_output=True)


def _read_peak_megabytes():
    return int(re.search(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())[1]) / 1e3
