"""Times finding, a series, detection without OCR and the report through each interface.

    python -m benchmarks.interfaces DATA

The reader is scripted and the image model is tiny, so a difference is the interface's own cost.
"""

import argparse
import shutil
import statistics
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from playwright.sync_api import sync_playwright

import trope
from benchmarks.report import print_hardware, time_call
from tests.support import tiny
from tests.support.server import ScriptedServer
from tests.support.serving import start_server, wait_until
from tests.web.actions import click_button, get_textbox
from tests.web.scripts import ARTICLE, RIVER_TEXT, TEXT, create_reader_reply

RUN_COUNT = 3
AD_COUNT = 2
SENTENCE_COUNT = 50
SERIES_SETTINGS = {"steps": 2, "size": (64, 64), "binding": False}
PAUSE_SECONDS = 0.1
LONG_ARTICLE = " ".join(
    f"On day {day} the market opened at nine and closed at five." for day in range(SENTENCE_COUNT)
)


def create_library_calls(paths, model, reader, directory):
    drawing = trope.Drawing(model=model, **SERIES_SETTINGS)

    def write_report():
        # A new directory, or the job would resume from its journal and score nothing.
        trope.batch("detect", paths, Path(tempfile.mkdtemp(dir=directory), "a.html"), ocr=False)

    return {
        "find": partial(trope.find_metaphors, LONG_ARTICLE),
        "series": partial(trope.illustrate_series, ARTICLE, 2, drawing=drawing, reader=reader),
        "detect": partial(trope.detect, paths, ocr=False, explain=True),
        "report": write_report,
    }


def create_http_calls(paths, client):
    def post(route, **request_options):
        return client.post(f"/api/{route}", **request_options).raise_for_status()

    def draw_series():
        response = post("series", json={"text": ARTICLE, "count": 2, **SERIES_SETTINGS})
        job_url = response.headers["Location"]
        wait_until(lambda: client.get(job_url).json()["status"] not in ("queued", "running"))
        client.get(f"{job_url}/image").raise_for_status()

    def detect_ads():
        form = {"ocr": False, "explain": True}
        with ThreadPoolExecutor() as pool:
            list(
                pool.map(lambda upload: post("detect", files={"image": upload}, data=form), uploads)
            )

    uploads = [(path.name, path.read_bytes()) for path in paths]
    report_files = [("images", upload) for upload in uploads]
    return {
        "find": partial(post, "find", json={"text": LONG_ARTICLE}),
        "series": draw_series,
        "detect": detect_ads,
        "report": partial(post, "report", files=report_files, data={"ocr": False}),
    }


def wait_for_text(page, selector, text):
    """Poll in every frame, since Playwright's own assertions back off to a second."""
    script = "([selector, text]) => document.querySelector(selector)?.textContent.includes(text)"
    page.wait_for_function(script, arg=[selector, text])


def wait_for_count(page, selector, count):
    script = "([selector, count]) => document.querySelectorAll(selector).length === count"
    page.wait_for_function(script, arg=[selector, count])


def iter_page_calls(paths, page):
    """Yield each feature's name and call, after preparing the form for it."""

    def find_metaphors():
        click_button(page, "Find metaphors")
        wait_for_text(page, "#finding", "Finding…")
        wait_for_text(page, "#finding", "Possible metaphors")

    def draw_series():
        image_count = page.locator(".history img").count()
        click_button(page, "Draw the series")
        wait_for_count(page, ".history img", image_count + 2)
        wait_for_count(page, ".plot", 1)

    def detect_ads():
        card_count = page.locator(".card").count()
        page.locator("#detect input[type=file]").set_input_files(paths)
        wait_for_count(page, ".card", card_count + len(paths))

    page.get_by_role("tab", name="An article").click()
    get_textbox(page, "Article").fill(LONG_ARTICLE)
    yield "find", find_metaphors
    get_textbox(page, "Article").fill(ARTICLE)
    click_button(page, "Find metaphors")
    for sentence in (TEXT, RIVER_TEXT):
        page.get_by_role("checkbox", name=sentence).check()
    page.get_by_role("button", name="Settings").click()
    get_textbox(page, "Steps").fill(str(SERIES_SETTINGS["steps"]))
    get_textbox(page, "Size").fill("x".join(map(str, SERIES_SETTINGS["size"])))
    page.get_by_label("Steer each").uncheck()
    yield "series", draw_series
    page.get_by_role("tab", name="Detect").click()
    page.get_by_label("Read the words").uncheck()
    yield "detect", detect_ads


def print_timings(interface, calls):
    for feature, call in calls:
        durations = []
        for _ in range(1 + RUN_COUNT):
            time.sleep(PAUSE_SECONDS)
            durations.append(time_call(call)[0])
        # The first call loads the models.
        print(f"{feature}, {interface}: {statistics.median(durations[1:]):.2f} s", flush=True)


def main(data):
    paths = sorted(data.glob("ads/en/*"))[:AD_COUNT]
    print_hardware()
    with tempfile.TemporaryDirectory() as directory, ScriptedServer() as reader:
        reader.script = [create_reader_reply]
        model = Path(directory, "model")
        tiny.PIPELINES["sd1"]().save_pretrained(model)
        chat = trope.Chat("scripted", reader.url)
        print_timings("library", create_library_calls(paths, model, chat, directory).items())
        arguments = "--model", model, "--reader", "scripted", "--reader-url", reader.url
        with start_server(*arguments, "--store", Path(directory, "store")) as server:
            print_timings("HTTP", create_http_calls(paths, server.client).items())
            with sync_playwright() as playwright:
                browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
                page = browser.new_page()
                page.goto(server.url)
                print_timings("page", iter_page_calls(paths, page))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    main(**vars(parser.parse_args()))
