import shutil

import pytest
from PIL import Image
from PIL.PngImagePlugin import PngInfo
from playwright.sync_api import expect, sync_playwright

from tests.support.requirements import require_resource
from tests.support.server import ScriptedServer
from tests.support.serving import start_server
from tests.support.tables import write_table
from tests.web.actions import click_button
from tests.web.annotation_server import start_annotation_server
from tests.web.scripts import create_reader_reply, create_vision_reply

SYSTEM_COLORS = {"secretalpha": "red", "secretbeta": "blue", "secretgamma": "lime"}
STUDY_METAPHORS = ("Time is a thief", "时间是河")
BROWSER_TIMEOUT_MILLISECONDS = 90_000
expect.set_options(timeout=BROWSER_TIMEOUT_MILLISECONDS)


def write_study_table(directory):
    """Write a study whose systems' names are in its images' file names and metadata."""
    rows = []
    for system, color in SYSTEM_COLORS.items():
        metadata = PngInfo()
        metadata.add_text("comment", system)
        Image.new("RGB", (40, 40), color).save(directory / f"{system}.png", pnginfo=metadata)
        rows += [(metaphor, system, f"{system}.png") for metaphor in STUDY_METAPHORS]
    return write_table(directory / "study.csv", "metaphor,system,image", rows)


@pytest.fixture(scope="package")
def web_server(tmp_path_factory, checkpoint, parser, ads):
    """A server with scripted chat models, a tiny image model and the real default detector."""
    directory = tmp_path_factory.mktemp("web_server")
    temporary_directory = directory / "tmp"
    temporary_directory.mkdir()
    with ScriptedServer() as reader, ScriptedServer() as vision:
        reader.script = [create_reader_reply]
        vision.script = [create_vision_reply]
        arguments = [
            *("--reader", "scripted", "--reader-url", reader.url),
            *("--vision-model", "scripted-vision", "--vision-url", vision.url),
            *("--model", checkpoint("sd1"), "--precision", "float32", "--parser", parser),
            *("--study", write_study_table(directory), "--store", directory / "answers.sqlite"),
        ]
        with start_server(*arguments, TMPDIR=str(temporary_directory)) as server:
            server.directory, server.reader, server.vision = directory, reader, vision
            yield server
    remaining_files = temporary_directory.rglob("*")
    assert not [path for path in remaining_files if path.suffix in (".png", ".pdf")]


@pytest.fixture(scope="package")
def browser():
    require_resource(shutil.which("chromium"), "Chromium")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def open_tab(browser):
    """Open a tab of the page as a new visitor, and check that it requests no other host."""
    pages = []
    external_urls = []

    def open_new_page(server, tab_name, **context_options):
        def record_request(request):
            if not request.url.startswith((server.url, "data:", "blob:")):
                external_urls.append(request.url)

        page = browser.new_page(**context_options)
        pages.append(page)
        page.set_default_timeout(BROWSER_TIMEOUT_MILLISECONDS)
        page.on("request", record_request)
        page.goto(server.url)
        page.get_by_role("tab", name=tab_name).click()
        return page, page.locator(f"#{tab_name.lower()}")

    yield open_new_page
    for page in pages:
        page.close()
    assert not external_urls


@pytest.fixture(scope="package")
def shared_annotation_server(tmp_path_factory):
    with start_annotation_server(tmp_path_factory.mktemp("store") / "answers.sqlite") as server:
        yield server


@pytest.fixture
def annotation_server(shared_annotation_server):
    """The server without models, with an empty store."""
    shared_annotation_server.store.path.unlink(missing_ok=True)
    return shared_annotation_server


@pytest.fixture
def start_working(browser, annotation_server):
    """Open /annotate or /study as a new visitor, type a name, and press Start."""
    pages = []
    script_errors = []

    def open_new_page(path, name, role=None, **context_options):
        page = browser.new_page(**context_options)
        pages.append(page)
        page.set_default_timeout(BROWSER_TIMEOUT_MILLISECONDS)
        page.on("pageerror", lambda error: script_errors.append(error))
        page.goto(f"{annotation_server.url}/{path}")
        page.get_by_placeholder("Your name").fill(name)
        if role:
            page.get_by_label(role).check()
        click_button(page, "Start")
        expect(page.get_by_role("heading", level=2)).to_be_focused()
        return page

    yield open_new_page
    for page in pages:
        page.close()
    assert not script_errors
