"""The page behind a token, and without an image model."""

from playwright.sync_api import expect

import trope
from tests.support.serving import start_server
from tests.support.tables import read_rows, write_table
from tests.web.actions import click_button, get_textbox


def test_token_protects_every_route_and_answers_survive_a_kill(open_tab, tmp_path):
    table = write_table(tmp_path / "ads.csv", "text", [["First ad"], ["Second ad"]])
    store_path = tmp_path / "answers.sqlite"
    token = "a long enough secret"
    arguments = "--annotate", table, "--store", store_path, "--model", tmp_path
    with start_server(*arguments, TROPE_TOKEN=token) as server:
        for path in ("/", "/config", "/api/health", "/openapi.json", "/annotate", "/study"):
            assert server.client.get(path, auth=("", "wrong")).status_code == 401
        bearer_header = {"Authorization": f"Bearer {token}"}
        assert server.client.get("/api/health", headers=bearer_header).is_success
        credentials = {"http_credentials": {"username": "any", "password": token}}
        page, tab = open_tab(server, "Illustrate", **credentials)
        for label in ("Metaphor", "Grounding", "Scene"):
            get_textbox(tab, label).fill("Thick snow.")
        click_button(tab, "Draw")
        expect(tab).to_contain_text("start trope serve with --model")
        assert "`model`" not in tab.inner_text()
        response = server.client.post(
            "/api/illustrate", json={"text": "Snow", "retries": 1}, headers=bearer_header
        )
        assert (response.status_code, "--vision-url" in response.text) == (422, True)
        page.get_by_role("tab", name="Annotate").click()
        tab = page.locator("#annotate")
        get_textbox(tab, "Annotator").fill("Ann")
        click_button(tab, "Start")
        expect(tab.get_by_role("heading", name="Advertisement 1")).to_be_focused()
        page.keyboard.type("l1\n")
        expect(tab).to_contain_text("Advertisement 2")
        server.process.kill()
    trope.export(store_path, tmp_path / "out")
    (row,) = read_rows(tmp_path / "out" / "ratings.csv")
    assert (row["annotator"], row["metaphor"], row["sentiment"]) == ("ann", "0", "negative")
