"""Measures the latency that `trope serve` adds, and its correctness under concurrent clients.

python -m benchmarks.serving DATA
"""

import argparse
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import psutil

import trope
from benchmarks.report import print_hardware, time_call
from benchmarks.wide.settings import READING
from tests.support import tiny
from tests.support.serving import start_server

CLIENT_COUNT = 32
REQUEST_COUNT = 2000
ROUND_COUNT = 4
REQUESTS_PER_IMAGE = 20
HEALTH_CHECK_COUNT = 200
PAUSE_SECONDS = 0.2
TEXTS = ("life is a journey", "tyres on sale")


def post_detection(client, path, text=None):
    files = {"image": (path.name, path.read_bytes())} if path else None
    response = client.post("/api/detect", files=files, data={"text": text} if text else None)
    return response.raise_for_status().json()


def measure_overhead(client, paths):
    """Alternate library and HTTP calls, pausing until the other process's threads are idle."""
    functions = {"library": trope.detect, "HTTP": partial(post_detection, client)}
    durations = {name: [] for name in functions}
    for path in paths:
        for name, detect in functions.items():
            time.sleep(PAUSE_SECONDS)
            seconds, _ = time_call(partial(detect, path))
            durations[name].append(seconds)
    # The first call of each loads the models.
    library, http = (np.mean(durations[name][1:]) for name in functions)
    print(f"One warm detect: library {library:.3f} s, HTTP {http:.3f} s, {http / library:.2f}x")


def run_load_test(server, paths):
    """Compare concurrent responses with the library's results, and track the server's memory."""
    indices = range(REQUEST_COUNT)
    texts = [f"offer {index}: {TEXTS[index % 2]}" for index in indices]
    images = [None] * REQUEST_COUNT
    for index in indices[::REQUESTS_PER_IMAGE]:
        images[index] = paths[index % len(paths)]

    def send_request(index):
        return post_detection(server.client, images[index], texts[index])

    responses = []
    memory_megabytes = []
    start_time = time.perf_counter()
    with ThreadPoolExecutor(CLIENT_COUNT) as pool:
        for round_indices in np.array_split(indices, ROUND_COUNT):
            responses += pool.map(send_request, round_indices)
            resident_bytes = psutil.Process(server.process.pid).memory_info().rss
            memory_megabytes.append(round(resident_bytes / 1e6))
    seconds = time.perf_counter() - start_time
    correct_count = 0
    for response, expected in zip(responses, trope.detect(images, texts), strict=True):
        difference = abs(response["metaphor_probability"] - expected.metaphor_probability)
        if response["text"] == expected.text and difference < 1e-4:
            correct_count += 1
    print(
        f"{CLIENT_COUNT} clients: {correct_count:,} of {REQUEST_COUNT:,} correct"
        f" in {seconds:.0f} s; MB: {memory_megabytes}"
    )


def measure_health_latency(client):
    """Time the health check while an image is being generated."""
    body = READING | {"steps": 150, "size": [512, 512], "binding": False}
    job_url = client.post("/api/illustrate", json=body).headers["Location"]
    while (job := client.get(job_url).json())["step"] == 0:
        assert not job["error"], job
        time.sleep(PAUSE_SECONDS)
    milliseconds = []
    for _ in range(HEALTH_CHECK_COUNT):
        seconds, _ = time_call(lambda: client.get("/api/health").raise_for_status())
        milliseconds.append(1000 * seconds)
    assert client.delete(job_url).json()["status"] == "running"
    median, maximum = np.median(milliseconds), max(milliseconds)
    print(f"Health during a drawing: median {median:.0f} ms, worst {maximum:.0f} ms")


def main(data):
    paths = sorted(data.glob("ads/*/*"))[::4]
    print_hardware()
    with tempfile.TemporaryDirectory() as directory:
        tiny.PIPELINES["sd1"]().save_pretrained(directory)
        with start_server("--model", directory, "--store", Path(directory, "store")) as server:
            measure_overhead(server.client, paths)
            run_load_test(server, paths)
            measure_health_latency(server.client)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    main(**vars(parser.parse_args()))
