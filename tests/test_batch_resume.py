"""An interrupted job resumes without losing a row, in one process or on Ray."""

import os
import random
import resource
import signal
import subprocess
import sys
import time
from dataclasses import replace
from ipaddress import ip_address

import psutil
import pytest
from PIL import Image

import trope
from tests.support.batches import collect_rows, read_csv_rows
from tests.support.server import create_chat_reply, create_error_reply
from tests.test_reading import GOOD
from trope import TropeError

TEXTS = [f"A blanket of snow covered street {number}." for number in range(150)]


def create_echo_reply(request, delay=0.02):
    street_number = request["messages"][-1]["content"].split()[-1]
    reply = create_chat_reply(GOOD | {"scene": f"Snow on street {street_number}"})
    return replace(reply, delay=delay)


@pytest.fixture
def start_job(server, tmp_path):
    """Return a function that starts the same command in a new process group."""
    (tmp_path / "in.txt").write_text("\n".join(TEXTS))
    server.script = [create_echo_reply]
    command = [sys.executable, "-m", "trope", "explain", "in.txt", "-o", "out.csv"]
    command += ["--reader", "m", "--reader-url", server.url]
    processes = []

    def start_process(*extra_arguments, preexec_fn=None):
        process = psutil.Popen(
            [*command, *extra_arguments],
            cwd=tmp_path,
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
            preexec_fn=preexec_fn,
        )
        processes.append(process)
        return process

    yield start_process
    for process in processes:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)


def wait_for_requests(server, request_count, process):
    while len(server.requests) < request_count:
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.005)


def assert_job_completes(process, directory):
    assert process.wait(200) == 0, process.stderr.read()
    scenes = [(row["text"], row["scene"]) for row in read_csv_rows(directory / "out.csv")]
    assert scenes == [(text, f"Snow on street {index}.") for index, text in enumerate(TEXTS)]


def find_descendants(process, command_part):
    descendants = process.children(recursive=True)
    return [child for child in descendants if command_part in " ".join(child.cmdline())]


def test_kills_at_random_points_lose_no_row(start_job, server, tmp_path):
    rng = random.Random(0)
    for signal_number in (signal.SIGKILL, signal.SIGINT, signal.SIGKILL, signal.SIGKILL):
        process = start_job()
        wait_for_requests(server, len(server.requests) + rng.randrange(5, 30), process)
        time.sleep(rng.random() / 30)
        process.send_signal(signal_number)
        assert process.wait() and "Traceback" not in process.stderr.read()
        assert not (tmp_path / "out.csv").exists()
    earlier_request_count = len(server.requests)
    assert_job_completes(start_job(), tmp_path)
    assert len(server.requests) - earlier_request_count < len(TEXTS) - 20


def test_full_disk_is_reported_and_the_job_resumes(start_job, server, tmp_path):
    def limit_file_size():
        resource.setrlimit(resource.RLIMIT_FSIZE, (150_000, 150_000))

    limited = start_job(preexec_fn=limit_file_size)
    assert limited.wait() == 1 and "disk space" in limited.stderr.read()
    earlier_request_count = len(server.requests)
    assert_job_completes(start_job(), tmp_path)
    assert len(server.requests) - earlier_request_count < len(TEXTS)


def test_second_run_on_one_output_is_refused(start_job, server, tmp_path):
    first = start_job()
    wait_for_requests(server, 1, first)
    first.suspend()
    second = start_job("--overwrite")
    assert second.wait() == 1 and "Another run" in second.stderr.read()
    first.resume()
    assert_job_completes(first, tmp_path)


def test_only_failures_and_changes_are_computed_again(server, tmp_path):
    def run_explain(texts, model="m", timeout=10, overwrite=False):
        reader = trope.Chat(model, server.url, timeout=timeout)
        output = tmp_path / "out.csv"
        return trope.batch("explain", texts, output, reader=reader, overwrite=overwrite)

    def reject_street_one(request):
        if "street 1." in str(request):
            return create_error_reply(400, "No")
        return create_echo_reply(request)

    server.script = [reject_street_one]
    first = run_explain(TEXTS[:3] * 2)
    assert (first.rows, first.computed, first.failed, len(server.requests)) == (6, 3, 2, 3)
    server.script = [create_echo_reply]
    assert run_explain(TEXTS[:3] * 2, timeout=20).computed == 1
    assert run_explain(TEXTS[:3] * 2, timeout=30).computed == 0
    for model, expected_count in (("m", 1), ("other", 4)):
        with pytest.raises(TropeError, match="`overwrite=True`"):
            run_explain(TEXTS[:4], model)
        assert run_explain(TEXTS[:4], model, overwrite=True).computed == expected_count


def test_ray_stays_on_loopback_survives_a_killed_worker_and_resumes(start_job, server, tmp_path):
    server.script = [lambda request: create_echo_reply(request, delay=0.15)]
    process = start_job("--ray", "--workers", "2")
    wait_for_requests(server, 20, process)
    addresses = []
    for child in process.children(recursive=True):
        addresses += [ip_address(connection.laddr.ip) for connection in child.net_connections()]
    assert addresses
    for address in addresses:
        assert (getattr(address, "ipv4_mapped", None) or address).is_loopback
    assert not find_descendants(process, "dashboard/dashboard.py")
    workers = find_descendants(process, "MapWorker")
    assert len(workers) == 2
    workers[0].kill()
    wait_for_requests(server, 70, process)
    os.killpg(process.pid, signal.SIGKILL)
    process.wait()

    earlier_request_count = len(server.requests)
    resumed = start_job("--ray", "--workers", "2")
    wait_for_requests(server, earlier_request_count + 10, resumed)
    find_descendants(resumed, "MapWorker")[0].kill()
    assert_job_completes(resumed, tmp_path)
    assert len(server.requests) - earlier_request_count < len(TEXTS) - 20


def test_ray_gives_the_same_verdicts_as_one_process(labeled_table, encoders, tmp_path):
    trope.train(labeled_table, tmp_path, **encoders)
    in_memory_table = [{"image": Image.open(labeled_table.parent / "1.png"), "text": "a tiger"}]
    inputs = [labeled_table, in_memory_table]
    options = {"detector": tmp_path, "precision": "float32"}
    expected_rows = collect_rows("detect", inputs, **options)
    ray_rows = collect_rows("detect", inputs, ray="local", **options)
    assert len(ray_rows) == 91 and ray_rows[-1]["metaphor"]
    assert ray_rows == [pytest.approx(row, abs=1e-4) for row in expected_rows]
