"""The Annotate tab, in Chromium."""

from dataclasses import replace

import httpx
import pytest
from PIL import Image
from playwright.sync_api import expect

from tests.support.annotation import (
    LITERAL,
    METAPHOR,
    answer_next_task,
    export_tables,
    load_ad_texts,
)
from tests.web.actions import PHONE, click_button, get_textbox, wait_for_step
from trope.data.sources import Entry
from trope.research.annotation.ad_sources import add_ads
from trope.research.annotation.ads import AdQueue

MARKUP_TEXT = '"></textarea><img src=x onerror=document.title=1> ${document.title=1} {{7}}'


@pytest.fixture
def store(annotation_server):
    return annotation_server.store


def add_posters(store, count):
    images = [Image.new("L", (600, 900), shade) for shade in range(count)]
    add_ads(store, [Entry(image, "Sale") for image in images])


def test_tab_in_the_page_collects_answers_by_keyboard(annotation_server, open_tab, store, tmp_path):
    load_ad_texts(store.path, "加啡是电池", MARKUP_TEXT)
    page, tab = open_tab(annotation_server, "Annotate")
    get_textbox(tab, "Annotator").fill("Ann")
    page.keyboard.press("Enter")
    wait_for_step(page, "Advertisement 1")
    get_textbox(tab, "Text").fill("咖啡是电池")
    page.keyboard.press("Escape")
    page.keyboard.type("m3t咖啡")
    page.keyboard.press("Tab")
    page.keyboard.type("电池\n")
    wait_for_step(page, "Advertisement 2")
    expect(tab.get_by_role("status").first).to_contain_text("Ann: 1 answered, 1 left")
    expect(get_textbox(tab, "Target")).to_have_value("")
    page.keyboard.type("l\n")
    expect(tab.get_by_role("alert")).to_contain_text("and a sentiment")
    page.keyboard.type("2\n")
    wait_for_step(page, "Thank you, Ann!")
    assert page.title() == "trope"
    ratings = export_tables(store, tmp_path)["ratings"]
    assert [(row["target"], row["sentiment"], row["text"]) for row in ratings] == [
        ("咖啡", "positive", "咖啡是电池"),
        ("", "neutral", MARKUP_TEXT),
    ]


def test_annotator_receives_the_same_replies_whatever_the_other_answered(annotation_server, store):
    def collect_replies(other_answer):
        store.path.unlink(missing_ok=True)
        load_ad_texts(store.path, "One", "Two")
        key = answer_next_task(store, "Bo", other_answer).key
        answer_next_task(store, "Ann", LITERAL)
        replies = []
        for is_adjudication in (False, True):
            request = {"annotator": "Ann", "is_adjudication": is_adjudication, "key": key}
            for action in ("next", "history", "open"):
                replies.append(client.post(f"/annotate/{action}", json=request).text)
        return replies

    with httpx.Client(base_url=annotation_server.url, trust_env=False) as client:
        replies = collect_replies(LITERAL)
        assert "Advertisement 2" in replies[0]
        assert replies == collect_replies(replace(METAPHOR, text="Once", note="A pun"))
        assert client.get("/annotations.zip").status_code == 404


def test_third_person_sees_both_answers_and_makes_them_final(start_working, store, tmp_path):
    load_ad_texts(store.path, "Drive a t1ger")
    answer_next_task(store, "Annabel", replace(METAPHOR, text="Drive a tiger"))
    bo = start_working("annotate", "Boris")
    bo.keyboard.type("l2\n")
    wait_for_step(bo, "Thank you, Boris!")
    click_button(bo, "Change my last answer")
    wait_for_step(bo, "Advertisement 1")

    cy = start_working("annotate", "Cy", role="Third opinion")
    expect(cy.locator("article")).to_contain_text(["target: car · source: tiger", "literal"])
    assert not {"annabel", "boris"} & set(cy.inner_text("main").lower().split())
    cy.keyboard.type("l1\n")
    wait_for_step(cy, "Thank you, Cy!")
    bo.keyboard.type("3\n")
    expect(bo.get_by_role("alert")).to_contain_text("This answer is final")
    click_button(bo, "Change my last answer")
    expect(bo.get_by_label("neutral")).to_be_disabled()
    expect(bo.get_by_label("neutral")).to_be_checked()
    (label,) = export_tables(store, tmp_path)["labels"]
    assert (label["text"], label["sentiment"]) == ("Drive a tiger", "negative")


def test_answer_is_saved_under_the_name_shown(start_working, store, tmp_path):
    load_ad_texts(store.path, "One", "Two")
    page = start_working("annotate", "Ann")
    page.keyboard.type("l2")
    get_textbox(page, "Annotator").fill("Bo")
    click_button(page, "Save and go on")
    wait_for_step(page, "Advertisement 2")
    assert AdQueue(store, "Cy").open_next_task().ad_id == 1  # Ann's lease has ended

    click_button(page, "Change my last answer")
    wait_for_step(page, "Advertisement 1")
    get_textbox(page, "Annotator").fill("Dee")
    click_button(page, "Save and go on")
    expect(page.get_by_role("alert")).to_contain_text("the saved answer of Bo")
    assert [row["annotator"] for row in export_tables(store, tmp_path)["ratings"]] == ["bo"]


def test_form_survives_lost_requests_and_a_reload(start_working, store, tmp_path):
    def drop_reply(route):
        route.fetch()
        route.abort()

    load_ad_texts(store.path, "One", "Two")
    page = start_working("annotate", "Ann")
    page.keyboard.type("l2f")
    get_textbox(page, "Note").fill("A lucky number")
    page.reload()
    wait_for_step(page, "Advertisement 1")
    failures = [
        ("**/save", lambda route: route.abort()),
        ("**/save", lambda route: route.fulfill(status=502, body="Bad Gateway")),
        ("**/save", drop_reply),
        ("**/next", lambda route: route.abort()),
    ]
    for pattern, handler in failures:
        page.route(pattern, handler, times=1)
        click_button(page, "Save and go on")
        expect(page.get_by_role("alert")).to_contain_text("The server did not answer")
        expect(get_textbox(page, "Note")).to_have_value("A lucky number")
    click_button(page, "Save and go on")
    wait_for_step(page, "Advertisement 2")
    (row,) = export_tables(store, tmp_path)["ratings"]
    assert (row["metaphor"], row["cultural_bias"], row["note"]) == ("0", "1", "A lucky number")


def test_phone_shows_the_next_item_and_zooms(start_working, store):
    add_posters(store, 2)
    page = start_working("annotate", "Ann", **PHONE)
    page.get_by_label("not an advertisement").tap()
    click_button(page, "Save and go on")
    wait_for_step(page, "Advertisement 2")
    image = page.get_by_alt_text("The advertisement")
    expect(image).to_be_in_viewport(ratio=1)
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    image.tap()
    zoomed_image = page.locator("dialog img")
    zoomed_image.tap()
    assert zoomed_image.bounding_box()["width"] > 2 * 360


def test_skipped_and_answered_items_can_be_reopened(start_working, store, tmp_path):
    load_ad_texts(store.path, "One", "Two", "Three")
    page = start_working("annotate", "Ann")
    page.keyboard.type("l2\n")
    wait_for_step(page, "Advertisement 2")
    page.get_by_role("button", name="Skip").dblclick()
    wait_for_step(page, "Advertisement 3")
    get_textbox(page, "Note").fill("Unsaved")
    page.get_by_text("My answers").click()
    expect(page.get_by_role("listitem")).to_have_text(
        ["Advertisement 2 skipped", "Advertisement 1 literal · neutral"]
    )
    page.get_by_role("button", name="Advertisement 1").click()
    wait_for_step(page, "Advertisement 1")
    page.keyboard.type("3\n")
    wait_for_step(page, "Advertisement 3")
    page.keyboard.type("x\n")
    wait_for_step(page, "Thank you, Ann!")
    click_button(page, "Return to a skipped one")
    wait_for_step(page, "Advertisement 2")
    ratings = export_tables(store, tmp_path)["ratings"]
    expected_cells = [("positive", ""), ("", "Unsaved")]
    assert [(row["sentiment"], row["note"]) for row in ratings] == expected_cells


def test_refused_upload_does_not_affect_the_others(start_working, store, tmp_path):
    Image.new("RGB", (8, 8), "red").save(tmp_path / "Red poster.png")
    pages = [Image.new("L", (8, 8), shade) for shade in (0, 255)]
    pages[0].save(tmp_path / "pages.tiff", save_all=True, append_images=pages[1:])
    (tmp_path / "table.csv").write_text("text\nSale")
    page = start_working("annotate", "Ann")
    page.get_by_text("Add advertisements").click()
    names = ("Red poster.png", "table.csv", "pages.tiff")
    page.locator("[type=file]").set_input_files([tmp_path / name for name in names])
    expect(page.get_by_text("New advertisements added: 3")).to_be_visible()
    assert page.get_by_role("alert").inner_text().startswith("table.csv is not an image")
    assert AdQueue(store, "Ann").get_progress().remaining_count == 3
