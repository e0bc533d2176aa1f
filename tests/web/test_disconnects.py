"""Requests whose clients have disconnected are dropped from the queues."""

import json
import select
import time
from contextlib import ExitStack, closing
from http.client import HTTPConnection

import pytest
from playwright.sync_api import expect

from tests.support.serving import wait_until
from tests.test_reading import TEXT
from tests.web.scripts import block_replies
from tests.web.test_api import encode_image
from trope.web.limits import JOB_LEASE_SECONDS, MAX_QUEUED_REQUESTS

MAX_DISCONNECT_SECONDS = 20
"""Gradio may notice a closed page only at its next heartbeat, every 15 seconds."""


def send_request(web_server, route, text):
    """Send a request on a connection of its own, and return that without reading the response."""
    files = {"image": ("a.png", encode_image())}
    request_options = {
        "explain": {"json": {"text": text}},
        "rank": {"data": {"text": text}, "files": {"images": files["image"]}},
        "detect": {"data": {"text": text, "explain": True}, "files": files},
    }
    request = web_server.client.build_request("POST", f"/api/{route}", **request_options[route])
    connection = HTTPConnection(request.url.host, request.url.port, timeout=300)
    connection.request("POST", request.url.path, request.read(), dict(request.headers))
    return connection


def find_answered_connections(connections, timeout):
    readable, _, _ = select.select([connection.sock for connection in connections], [], [], timeout)
    return [connection for connection in connections if connection.sock in readable]


@pytest.mark.parametrize("route", ["explain", "rank", "detect"])
def test_abandoned_requests_free_their_slots_and_never_run(web_server, route):
    chat_server = web_server.vision if route == "detect" else web_server.reader

    def send_live_request():
        connection = stack.enter_context(closing(send_request(web_server, route, f"{TEXT} Live")))
        is_rejected = bool(find_answered_connections([connection], timeout=1))
        return None if is_rejected else connection

    with ExitStack() as stack:
        with block_replies(chat_server):
            running = stack.enter_context(closing(send_request(web_server, route, TEXT)))
            wait_until(lambda: chat_server.requests)
            # One more than fits, so that a 503 shows that all the others are in the queue.
            abandoned = [
                send_request(web_server, route, f"{TEXT} Abandoned {index}")
                for index in range(MAX_QUEUED_REQUESTS)
            ]
            (rejected,) = find_answered_connections(abandoned, timeout=90)
            assert rejected.getresponse().status == 503
            for connection in abandoned:
                connection.close()
            web_server.client.get("/api/health")
            live = wait_until(send_live_request, timeout=20)
        assert running.getresponse().status == live.getresponse().status == 200
    received = json.dumps(chat_server.requests)
    assert "Live" in received
    assert "Abandoned" not in received


def test_closing_the_page_cancels_its_queued_reading(web_server, open_tab):
    page, tab = open_tab(web_server, "Illustrate")
    tab.get_by_role("textbox", name="Metaphor").fill(f"{TEXT} Abandoned")
    with ExitStack() as stack:

        def enqueue_request():
            return stack.enter_context(closing(send_request(web_server, "explain", TEXT)))

        with block_replies(web_server.reader):
            enqueue_request()
            wait_until(lambda: web_server.reader.requests)
            tab.get_by_role("button", name="Read", exact=True).click()
            expect(tab).to_contain_text("Reading…")
            # The page's request takes the last slot, so one of these is rejected.
            waiting = [enqueue_request() for _ in range(MAX_QUEUED_REQUESTS - 1)]
            (rejected,) = find_answered_connections(waiting, timeout=90)
            assert rejected.getresponse().status == 503
            page.close()
            wait_until(lambda: not find_answered_connections([enqueue_request()], timeout=1), 20)
    web_server.client.post("/api/explain", json={"text": TEXT}).raise_for_status()
    assert "Abandoned" not in json.dumps(web_server.reader.requests)


def test_closing_the_page_cancels_its_job_but_not_an_open_pages(web_server, open_tab):
    def queue_drawing(grounding):
        page, tab = open_tab(web_server, "Illustrate")
        tab.get_by_role("button", name="Settings").click()
        fields = {"Metaphor": TEXT, "Grounding": grounding, "Scene": "Snow.", "Steps": "1"}
        for label, value in fields.items():
            tab.get_by_role("textbox", name=label).fill(value)
        tab.get_by_role("button", name="Draw", exact=True).click()
        expect(tab).to_contain_text("Waiting in the queue")
        return page, tab

    web_server.vision.requests.clear()
    with block_replies(web_server.reader):
        web_server.client.post("/api/illustrate", json={"text": TEXT, "steps": 1})
        closed_page, _ = queue_drawing("Abandoned.")
        closed_page.close()
        lease_expiry_time = time.monotonic() + JOB_LEASE_SECONDS
        _, open_page_tab = queue_drawing("Live.")
        time.sleep(max(lease_expiry_time + MAX_DISCONNECT_SECONDS - time.monotonic(), 0))
    expect(open_page_tab.locator(".images img")).to_be_visible()
    assert "Live." in json.dumps(web_server.vision.requests)
    assert "Abandoned." not in json.dumps(web_server.vision.requests)
