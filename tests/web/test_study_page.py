"""The Study tab, in Chromium."""

import base64
import io

import pytest
from PIL import Image
from playwright.sync_api import expect

import trope
from tests.support.annotation import SYSTEM_COLORS, export_tables, identify_system, load_study
from tests.web.actions import PHONE, click_button, get_textbox, wait_for_step

ALPHA, BETA, GAMMA = SYSTEM_COLORS
METAPHORS = ("Time is a <b>thief</b>", "时间是河")


@pytest.fixture
def store(annotation_server):
    return annotation_server.store


def choose_images(page, literal_system=ALPHA, underlying_system=BETA):
    letters = {}
    for letter in "ABC":
        data_url = page.get_by_alt_text(f"Image {letter}").get_attribute("src")
        content = base64.b64decode(data_url.split(",")[1])
        assert b"secret" not in content.lower()
        letters[identify_system(Image.open(io.BytesIO(content)))] = letter
    for question, system in (("literal", literal_system), ("underlying", underlying_system)):
        group = page.get_by_role("group", name=f"the {question} meaning")
        group.get_by_label(letters[system], exact=True).check()


def test_study_hides_systems_and_records_votes_on_a_phone(start_working, store, tmp_path):
    load_study(store.path, *METAPHORS)
    page = start_working("study", "Ann", **PHONE)
    for metaphor in METAPHORS:
        wait_for_step(page, metaphor)
        expect(page.locator(".item")).to_be_in_viewport(ratio=1)
        assert "secret" not in page.content().lower()
        choose_images(page)
        click_button(page, "Vote and go on")
    wait_for_step(page, "Thank you, Ann!")
    literal, underlying = trope.study(export_tables(store, tmp_path)["ballots"])
    assert literal.shares[ALPHA].value == underlying.shares[BETA].value == 1


def test_vote_keeps_its_images_over_a_restart_and_a_change_of_name(start_working, store, tmp_path):
    load_study(store.path, "Time is a theif")
    page = start_working("study", "Ann")
    choose_images(page)
    page.context.set_offline(True)
    click_button(page, "Vote and go on")
    expect(page.get_by_role("alert")).to_contain_text("The server did not answer")
    load_study(store.path, "Time is a thief", system_colors=SYSTEM_COLORS | {"new": "white"})
    page.context.set_offline(False)
    get_textbox(page, "Participant").fill("Bo")
    click_button(page, "Vote and go on")
    wait_for_step(page, "Thank you, Bo!")
    (row,) = export_tables(store, tmp_path)["ballots"]
    expected_cells = ["Time is a thief", "bo", ALPHA, BETA, "; ".join(SYSTEM_COLORS)]
    assert list(row.values()) == expected_cells


def test_ballot_can_be_skipped_and_a_vote_changed(start_working, store, tmp_path):
    load_study(store.path, *METAPHORS)
    page = start_working("study", "Ann")
    click_button(page, "Skip")
    wait_for_step(page, METAPHORS[1])
    choose_images(page)
    click_button(page, "Vote and go on")
    wait_for_step(page, "Thank you, Ann!")
    expect(page.get_by_role("status")).to_contain_text("1 answered, 1 skipped, 0 left")
    page.get_by_text("My answers").click()
    page.get_by_role("button", name=METAPHORS[1]).click()
    expect(page.get_by_role("radio", checked=True)).to_have_count(2)
    choose_images(page, GAMMA, GAMMA)
    click_button(page, "Vote and go on")
    wait_for_step(page, "Thank you, Ann!")
    (row,) = export_tables(store, tmp_path)["ballots"]
    assert (row["literal"], row["underlying"]) == (GAMMA, GAMMA)
