"""Runs `trope serve` in a subprocess, on a free loopback port."""

import os
import re
import subprocess
import sys
import threading
import time
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import httpx

# The recorded parser's component must be registered before a pipeline that has it is loaded.
MAIN_WITH_RECORDED_PARSER = "import tests.support.parses; from trope.cli import main; main()"


@dataclass
class RunningServer:
    url: str
    process: subprocess.Popen
    client: httpx.Client


@contextmanager
def start_server(*arguments, **environment):
    """Yield a `RunningServer` that was started with these arguments and environment variables."""
    entry_point = ["-c", MAIN_WITH_RECORDED_PARSER] if "--parser" in arguments else ["-m", "trope"]
    with subprocess.Popen(
        [sys.executable, *entry_point, "serve", "--port", "0", *map(str, arguments)],
        cwd=Path(__file__).parents[2],
        env=os.environ | environment,
        stderr=subprocess.PIPE,
        text=True,
    ) as process:
        try:
            url = _read_server_url(process.stderr)
            threading.Thread(target=_forward_log, args=[process.stderr], daemon=True).start()
            with httpx.Client(base_url=url, timeout=300, trust_env=False) as client:
                client.get("/api/health")
                yield RunningServer(url, process, client)
        finally:
            process.terminate()
            process.wait(60)


def wait_until(get_value, timeout=90):
    """Poll `get_value`, and return its first truthy result."""
    deadline = time.monotonic() + timeout
    while not (value := get_value()):
        assert time.monotonic() < deadline, f"The condition was not met in {timeout} s."
        time.sleep(0.05)
    return value


def _read_server_url(log):
    lines = []
    for line in log:
        if match := re.search(r"Open (http://\S+)", line):
            return match[1]
        lines.append(line)
    raise AssertionError(f"The server exited:\n{''.join(lines)}")


def _forward_log(log):
    for line in log:
        sys.stderr.write(line)
