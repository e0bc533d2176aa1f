"""The Illustrate tab, in Chromium."""

import pytest
from PIL import Image
from playwright.sync_api import expect

import trope
from tests.test_reading import TEXT
from tests.web.actions import click_button, download_link, get_textbox
from tests.web.scripts import ARTICLE, CONCEPTS, RIVER_OUTPUT, RIVER_TEXT, block_replies
from tests.web.test_api import wait_for_job

OWN_SCENE = "A red door in the snow."
QUICK_SETTINGS = {"Steps": "2", "Size": "64x64"}


def fill_fields(tab, values):
    for label, value in values.items():
        get_textbox(tab, label).fill(value)


def wait_for_history(tab, image_count):
    expect(tab.locator(".history img")).to_have_count(image_count)
    expect(tab.get_by_role("button", name="Cancel")).to_have_count(0)


def save_images(page, tab, directory):
    """Download the images that are shown large, and return their records."""
    directory.mkdir()
    links = tab.locator(".images").get_by_role("link", name="Save").all()
    paths = [download_link(page, link, directory / f"{i}.png") for i, link in enumerate(links)]
    return [trope.Illustration.open(path) for path in paths]


@pytest.fixture
def illustrate_tab(web_server, open_tab):
    page, tab = open_tab(web_server, "Illustrate")
    tab.get_by_role("button", name="Settings").click()
    fill_fields(tab, QUICK_SETTINGS)
    return page, tab


def test_visitors_fields_are_replaced_only_on_request(web_server, illustrate_tab, tmp_path):
    page, tab = illustrate_tab
    scene_box, grounding_box = get_textbox(tab, "Scene"), get_textbox(tab, "Grounding")
    click_button(tab, TEXT)
    expect(tab.locator(".sentence .vehicle")).to_have_text("blanket")
    expect(tab.locator(".sentence .tenor")).to_have_text("snow")
    expected_pairs = "Empty streets, thick snow, pervasive snow, encompassing snow"
    expect(get_textbox(tab, "Pairs")).to_have_value(expected_pairs)

    fill_fields(tab, {"Scene": OWN_SCENE, "Metaphor": TEXT.rstrip(".")})
    click_button(tab, "Draw")
    wait_for_history(tab, 1)
    (image,) = save_images(page, tab, tmp_path / "punctuation")
    assert (image.text, image.scene) == (TEXT.rstrip("."), OWN_SCENE)
    assert image.excluded == ("blanket",)

    # For another metaphor the reader's grounding is replaced, and the visitor's scene is not.
    get_textbox(tab, "Metaphor").fill(RIVER_TEXT)
    click_button(tab, "Draw")
    wait_for_history(tab, 2)
    expect(grounding_box).to_have_value(RIVER_OUTPUT["grounding"])
    expect(scene_box).to_have_value(OWN_SCENE)
    expect(tab.locator(".images .scene")).to_have_text(OWN_SCENE)

    with block_replies(web_server.reader):
        get_textbox(tab, "Metaphor").press("Enter")
        expect(tab).to_contain_text("Reading…")
        grounding_box.fill("Typed while it reads.")
    expect(tab).to_contain_text(f"Suggested: {RIVER_OUTPUT['scene']}")
    expect(grounding_box).to_have_value("Typed while it reads.")
    expect(scene_box).to_have_value(OWN_SCENE)
    click_button(tab, "Use the suggested scene")
    expect(scene_box).to_have_value(RIVER_OUTPUT["scene"])

    tab.locator(".history button").last.click()
    expect(tab.locator(".history button").last).to_have_attribute("aria-pressed", "true")
    click_button(tab, "Reuse settings")
    expect(get_textbox(tab, "Metaphor")).to_have_value(TEXT.rstrip("."))
    expect(scene_box).to_have_value(OWN_SCENE)
    tab.locator(".images img").click()
    expect(page.get_by_role("dialog").get_by_alt_text(OWN_SCENE)).to_be_visible()


def test_restored_png_draws_the_same_image(web_server, illustrate_tab, open_tab, tmp_path):
    page, tab = illustrate_tab
    get_textbox(tab, "Metaphor").fill(TEXT)
    click_button(tab, "Read")
    expect(get_textbox(tab, "Scene")).to_have_value(CONCEPTS[0]["scene"])
    settings = {"Size": "64x96", "Seed": str(2**62 + 1), "Guidance": "5", "Style": "ink wash"}
    fill_fields(tab, settings | {"Scene": OWN_SCENE, "Pairs": "red door"})
    tab.get_by_label("Draw the vehicle too").check()
    tab.get_by_role("spinbutton", name="Candidates").fill("2")
    click_button(tab, "Draw")
    wait_for_history(tab, 2)
    best, second = save_images(page, tab, tmp_path / "candidates")
    assert (best.pairs, best.size, best.binding) == ((("door", "red"),), (64, 96), True)
    assert best.score >= second.score
    expect(tab.locator(".reasons").first.locator("li")).to_have_text(list(best.reasons))
    for title in ("Attention maps", "With and without binding"):
        click_button(tab, title)
        expect(tab.get_by_alt_text(title, exact=True)).to_be_visible()

    # One candidate, since a batch gives the same image only to rounding.
    tab.get_by_role("spinbutton", name="Candidates").fill("1")
    click_button(tab, "Draw")
    wait_for_history(tab, 3)
    (original,) = save_images(page, tab, tmp_path / "original")
    page, tab = open_tab(web_server, "Illustrate")
    tab.locator("#png input[type=file]").set_input_files(original.image)
    expect(get_textbox(tab, "Scene")).to_have_value(OWN_SCENE)
    click_button(tab, "Draw")
    wait_for_history(tab, 2)
    (redrawn,) = save_images(page, tab, tmp_path / "redrawn")
    assert redrawn.picture.tobytes() == original.picture.tobytes()
    tab.get_by_role("button", name="Settings").first.click()
    expect(tab.get_by_label("Draw the vehicle too")).to_be_checked()

    Image.new("RGB", (8, 8)).save(tmp_path / "plain.png")
    tab.locator("#png input[type=file]").set_input_files(tmp_path / "plain.png")
    expect(page.get_by_text("plain.png contains no reading")).to_be_visible()


def test_last_image_outlasts_errors_a_reload_and_cancellation(web_server, illustrate_tab):
    page, tab = illustrate_tab
    get_textbox(tab, "Metaphor").fill(TEXT)
    click_button(tab, "Draw")
    wait_for_history(tab, 1)
    last_image = tab.locator(".images img")
    image_url = last_image.get_attribute("src")
    candidates_box = tab.get_by_role("spinbutton", name="Candidates")
    for box, invalid_value, valid_value, expected_message in (
        (get_textbox(tab, "Pairs"), "thick", "", "'thick' is not a pair"),
        (get_textbox(tab, "Pairs"), "green cat", "", "Check “Pairs”"),
        (get_textbox(tab, "Guidance"), "99", "", "“Guidance” is 99"),
        (get_textbox(tab, "Steps"), "many", "2", "“Steps” must be a whole number."),
        (candidates_box, "99", "1", "“Candidates” must be at most 8."),
    ):
        box.fill(invalid_value)
        click_button(tab, "Draw")
        expect(page.get_by_text(expected_message)).to_be_visible()
        expect(last_image).to_have_attribute("src", image_url)
        box.fill(valid_value)

    with block_replies(web_server.reader):
        other_job = web_server.client.post("/api/illustrate", json={"text": TEXT, "steps": 1})
        click_button(tab, "Draw")
        expect(tab).to_contain_text("Waiting in the queue")
        click_button(tab, "Cancel")
        expect(tab.locator("#job")).to_have_text("Cancelled.")
    wait_for_job(web_server.client, other_job.headers["Location"], "done")

    # The judge's first request holds the job, so that it is running and uses no CPU.
    with block_replies(web_server.vision):
        get_textbox(tab, "Scene").fill(OWN_SCENE)
        click_button(tab, "Draw")
        expect(tab.get_by_role("button", name="Cancel")).to_be_visible()
        page.reload()
        expect(get_textbox(tab, "Scene")).to_have_value(OWN_SCENE)
        click_button(tab, "Cancel")
        expect(tab.locator("#job")).to_have_text("Cancelled.")
    next_job = web_server.client.post("/api/illustrate", json={"text": TEXT, "steps": 1})
    wait_for_job(web_server.client, next_job.headers["Location"], "done")
    expect(last_image).to_have_attribute("src", image_url)

    with block_replies(web_server.vision):
        click_button(tab, "Draw")
        expect(tab.get_by_role("button", name="Cancel")).to_be_visible()
        page.reload()
        expect(tab.get_by_role("button", name="Cancel")).to_be_visible()
    wait_for_history(tab, 2)
    expect(last_image).to_have_attribute("alt", OWN_SCENE)


def test_concepts_and_a_series_are_generated_side_by_side(illustrate_tab, tmp_path):
    page, tab = illustrate_tab
    get_textbox(tab, "Metaphor").fill(TEXT)
    click_button(tab, "Compare concepts")
    scenes = [concept["scene"] for concept in CONCEPTS]
    expect(tab.locator(".concept")).to_contain_text(scenes)
    click_button(tab, "Use concept 2")
    expect(get_textbox(tab, "Grounding")).to_have_value(CONCEPTS[1]["grounding"])
    click_button(tab, "Draw them side by side")
    wait_for_history(tab, 3)
    expect(tab.locator(".images .scene")).to_have_text(scenes)

    tab.get_by_role("tab", name="An article").click()
    get_textbox(tab, "Article").fill(ARTICLE)
    click_button(tab, "Find metaphors")
    click_button(tab, "Draw the series")
    expect(page.get_by_text("pick from 1 to 12")).to_be_visible()
    for sentence in (RIVER_TEXT, TEXT):
        tab.get_by_role("checkbox", name=sentence).check()
    tab.get_by_role("radio", name="fusion").check()
    page.reload()
    click_button(tab, "Draw the series")
    expect(tab.get_by_alt_text("Contact sheet")).to_be_visible()
    first, second = save_images(page, tab, tmp_path / "series")
    assert (first.text, second.text) == (TEXT, RIVER_TEXT)
    assert first.style
    assert (second.style, second.composition, second.steps) == (first.style, "fusion", 2)
