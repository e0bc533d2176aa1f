"""Who may call the server, and which of Gradio's routes it exposes."""

import pytest


@pytest.mark.parametrize("path", ["/", "/api/health", "/config"])
@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "other.test"},
        {"Origin": "http://other.test"},
        {"Origin": "null"},
        {"Sec-Fetch-Site": "cross-site"},
    ],
)
def test_cross_site_request_is_rejected(web_server, path, headers):
    assert web_server.client.get(path, headers=headers).status_code == 403
    assert web_server.client.get(path, headers={"Origin": web_server.url}).status_code == 200


def test_gradio_serves_no_file_and_fetches_no_url(web_server):
    client = web_server.client
    assert client.post("/gradio_api/upload", files={"files": ("a.png", b"x")}).status_code == 404
    for location in (web_server.directory / "answers.sqlite", web_server.reader.url):
        assert client.get(f"/gradio_api/file={location}").status_code == 404
    file_data = {"path": web_server.reader.url, "meta": {"_type": "gradio.FileData"}}
    event = {"data": [[file_data]], "fn_index": 0, "session_hash": "a"}
    assert client.post("/gradio_api/queue/join", json=event).status_code == 422


def test_uploaded_file_is_never_served_as_a_page_or_to_another_workspace(web_server):
    client = web_server.client
    own_url, other_url = (f"/workspaces/{digit * 32}/files" for digit in "ab")
    key = client.post(own_url, files={"file": ("a.html", b"<p>", "text/html")}).json()["key"]
    assert client.get(f"{own_url}/{key}").headers["Content-Type"] == "application/octet-stream"
    assert client.get(f"{other_url}/{key}").status_code == 404


def test_non_loopback_host_requires_a_token(command, monkeypatch):
    monkeypatch.delenv("TROPE_TOKEN", raising=False)
    assert "needs a token" in command("serve", "--host", "0.0.0.0").err
    monkeypatch.setenv("TROPE_TOKEN", "short")
    assert "too short" in command("serve").err
