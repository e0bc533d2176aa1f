"""The Detect tab, in Chromium."""

import pytest
from playwright.sync_api import expect

import trope
from tests.support.server import create_error_reply
from tests.support.tables import read_rows
from tests.web.actions import click_button, download_link, get_textbox
from tests.web.scripts import VISION_OUTPUT, block_replies, replace_script
from trope.web.limits import MAX_UPLOAD_BYTES

MARKUP_TEXT = "=<img src=x onerror=document.title=1> ${document.title=1} {{7}}"


def drop_files(tab, *paths):
    tab.locator("input[type=file]").set_input_files(paths)


def open_ad(tab, name):
    click_button(tab, f"Open {name}")
    expect(tab.locator(".ad-heading")).to_contain_text(name)


def download_rows(page, tab, directory):
    link = tab.get_by_role("link", name="verdicts.csv")
    return read_rows(download_link(page, link, directory / "verdicts.csv"))


def test_corrections_outlast_everything_else(web_server, open_tab, ads, tmp_path):
    page, tab = open_tab(web_server, "Detect")
    names = tab.locator("article footer")
    words_box = get_textbox(tab, "Its words")
    drop_files(tab, ads / "coffee.png", ads / "chairs.png")
    expect(names).to_have_text(["coffee.png", "chairs.png"])
    explanation = trope.detect(ads / "coffee.png", explain=True, precision="float32")
    candidates = [*explanation.source_candidates, *explanation.target_candidates]
    assert len(candidates) == 6
    for expected_text in (*candidates, *VISION_OUTPUT.values()):
        expect(tab.locator("article dl").first).to_contain_text(expected_text)

    open_ad(tab, "coffee.png")
    expect(tab.get_by_alt_text("Its heat map", exact=True)).to_be_visible()
    expect(words_box).to_have_value(explanation.text)
    expect(get_textbox(tab, "Source")).to_have_value(explanation.source)
    words_box.fill(MARKUP_TEXT)
    get_textbox(tab, "Source").fill("battery")

    # An unsaved correction outlasts another ad, a lone text, a failed model and a reload.
    open_ad(tab, "chairs.png")
    expect(tab.locator(".badge")).to_have_text("Unsaved correction")
    click_button(tab, "Previous")
    expect(words_box).to_have_value(MARKUP_TEXT)
    get_textbox(tab, "Target").fill("coffee")
    get_textbox(tab, "Words alone").fill("Life is a journey")
    click_button(tab, "Score these words")
    expect(tab.locator("#words-verdict")).to_contain_text("Life is a journey")
    with replace_script(web_server.vision, create_error_reply(400, "No such model")):
        click_button(tab, "Save and score again")
        expect(page.get_by_text("No such model")).to_be_visible()
    page.reload()
    expect(words_box).to_have_value(MARKUP_TEXT)
    # Nothing that Gradio stores, and so expires, is needed to score the ad again.
    assert not list(web_server.directory.rglob("coffee.png"))
    click_button(tab, "Save and score again")
    expect(tab.locator("article").first).to_contain_text(MARKUP_TEXT)
    expect(tab.locator(".badge")).to_have_count(0)
    assert page.title() == "trope"

    (tmp_path / "table.csv").write_text(f"image\n{ads / 'planet.png'}")
    (tmp_path / "huge.png").write_bytes(bytes(MAX_UPLOAD_BYTES + 1))
    drop_files(tab, tmp_path / "huge.png", tmp_path / "table.csv", ads / "planet.png")
    expect(tab.get_by_role("alert")).to_contain_text(["huge.png is larger", "table.csv is not an"])
    expect(names).to_have_count(5)
    coffee, _, words, table, planet = download_rows(page, tab, tmp_path)
    assert (coffee["text"], coffee["source"], coffee["target"]) == (
        f"'{MARKUP_TEXT}",
        "battery",
        "coffee",
    )
    assert "heat_map" not in coffee
    assert (words["image"], table["image"], planet["image"]) == ("", "table.csv", "planet.png")
    for row, expected in (
        (coffee, trope.detect(ads / "coffee.png", MARKUP_TEXT, precision="float32")),
        (words, trope.detect(text="Life is a journey", precision="float32")),
    ):
        probability = float(row["metaphor_probability"])
        assert probability == pytest.approx(expected.metaphor_probability, abs=1e-4)


def test_results_are_counted_sorted_filtered_and_reported(web_server, open_tab, ads, tmp_path):
    page, tab = open_tab(web_server, "Detect", viewport={"width": 360, "height": 740})
    expect(page.get_by_role("tab")).to_have_text(["Illustrate", "Detect", "Annotate", "Study"])
    names = tab.locator("article footer")
    tab.get_by_label("Read the words").uncheck()
    with block_replies(web_server.vision):
        drop_files(tab, *sorted(ads.glob("*.png")))
        expect(tab).to_contain_text("Scored 0 of 3")
        page.reload()
        expect(tab).to_contain_text("Scored 0 of 3")
    expect(names).to_have_count(3)
    expected = trope.detect(ads, ocr=False, precision="float32")
    rows = download_rows(page, tab, tmp_path)
    probabilities = [float(row["metaphor_probability"]) for row in rows]
    assert probabilities == pytest.approx([ad.metaphor_probability for ad in expected], abs=1e-4)
    metaphor_count = sum(ad.metaphor for ad in expected)
    expect(tab.locator(".summary .headline")).to_contain_text(f"{metaphor_count} of 3")

    tab.get_by_label("Sort").click()
    page.get_by_role("option", name="Likeliest metaphor first").click()
    rows.sort(key=lambda row: -float(row["metaphor_probability"]))
    expect(names).to_have_text([row["image"] for row in rows])
    uncertain_names = [row["image"] for row in rows if row["uncertain"].lower() == "true"]
    assert 0 < len(uncertain_names) < 3
    tab.get_by_role("radio", name="Uncertain").check()
    expect(names).to_have_text(uncertain_names)
    open_ad(tab, uncertain_names[0])
    expect(tab.locator(".ad-heading")).to_be_in_viewport()
    assert page.evaluate("document.documentElement.scrollWidth") <= 360

    get_textbox(tab, "Report title").fill("Q3 <ads> & more")
    link = tab.get_by_role("link", name="report.html")
    report = download_link(page, link, tmp_path / "report.html").read_text("utf-8")
    assert "<title>Q3 &lt;ads&gt; &amp; more</title>" in report
    assert report.count('src="data:image/jpeg') == 6

    click_button(tab, "Remove this advertisement")
    expect(tab.locator(".summary .headline")).to_contain_text("of 2")
    page.once("dialog", lambda dialog: dialog.accept())
    click_button(tab, "Remove all")
    expect(tab).to_contain_text("Each advertisement gets a card here.")
