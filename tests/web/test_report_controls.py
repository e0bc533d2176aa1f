"""The HTML report's sorting, filtering and printing, in a browser."""

import pytest

from tests.test_report import DETECTION
from trope.data.report.grouping import group_cells
from trope.data.report.options import ReportOptions
from trope.data.writers import save_table

ROWS = [
    DETECTION | {"text": "b10", "metaphor_probability": 0.8},
    {"text": "failed", "error": "The file is empty."},
    DETECTION | {"text": "b9", "metaphor_probability": 0.55, "uncertain": True},
    DETECTION | {"text": "a", "metaphor_probability": 0.1, "metaphor": False},
]
BRANDS = ["Acme", "Acme", "A" * 80, None]


@pytest.fixture(scope="module")
def report_url(tmp_path_factory):
    path = tmp_path_factory.mktemp("report") / "report.html"
    save_table(path, ROWS, report=ReportOptions(by=group_cells("brand", BRANDS)))
    return path.as_uri()


@pytest.fixture
def page(browser, report_url):
    with browser.new_page(viewport={"width": 360, "height": 700}) as new_page:
        new_page.goto(report_url)
        yield new_page


def list_visible_texts(page):
    return page.locator(".card:visible .text").all_inner_texts()


def test_cards_are_sorted_with_failures_last(page):
    expected_orders = {
        "metaphor": ["b10", "b9", "a", "failed"],
        "literal": ["a", "b9", "b10", "failed"],
        "uncertain": ["b9", "b10", "a", "failed"],
        "name": ["a", "b9", "b10", "failed"],
        "input": ["b10", "failed", "b9", "a"],
    }
    for order, expected_texts in expected_orders.items():
        page.select_option("[name=order]", order)
        assert list_visible_texts(page) == expected_texts


def test_filters_combine_and_a_printout_names_them(page):
    page.select_option("[data-filter=group]", label="(none)")
    assert list_visible_texts(page) == ["a"]
    page.select_option("[data-filter=group]", index=0)
    page.fill("[name=query]", "B")
    assert list_visible_texts(page) == ["b10", "b9"]
    page.select_option("[data-filter=verdict]", "uncertain")
    page.emulate_media(media="print")
    assert list_visible_texts(page) == ["b9"]
    assert page.inner_text("#selection") == "Showing 1 of 4: uncertain, “b”."
    assert page.is_hidden("#controls")


def test_report_fits_a_phone(page):
    assert page.evaluate("document.documentElement.scrollWidth") == 360
