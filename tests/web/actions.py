"""What a visitor does on the page."""

from playwright.sync_api import expect

PHONE = {"viewport": {"width": 360, "height": 640}, "is_mobile": True, "has_touch": True}


def click_button(tab, name):
    tab.get_by_role("button", name=name, exact=True).click()


def get_textbox(tab, name):
    return tab.get_by_role("textbox", name=name)


def download_link(page, link, path):
    with page.expect_download() as download:
        link.click()
    download.value.save_as(path)
    return path


def wait_for_step(page, heading):
    """Wait until Annotate or Study shows the step with this heading, and accepts keys."""
    expect(page.get_by_role("heading", name=heading, exact=True)).to_be_focused()
