"""Which server receives which credential. Every server here is a scripted one on loopback."""

import logging

import pytest

import trope
from tests.support.server import Reply, ScriptedServer, create_chat_reply, create_error_reply
from tests.test_reading import GOOD, TEXT
from trope import TropeError
from trope.models.openai_client import create_client

GOOD_REPLY = create_chat_reply(GOOD)
OPENAI_ENVIRONMENT = {
    "OPENAI_API_KEY": "secret-key",
    "OPENAI_ADMIN_KEY": "secret-admin",
    "OPENAI_ORG_ID": "secret-organization",
    "OPENAI_PROJECT_ID": "secret-project",
    "OPENAI_CUSTOM_HEADERS": "X-Gateway-Token: secret-gateway\nUser-Agent: secret-agent",
}


@pytest.fixture
def other_server():
    with ScriptedServer() as scripted_server:
        scripted_server.script = [GOOD_REPLY]
        yield scripted_server


@pytest.fixture
def openai_environment(monkeypatch):
    for name, value in OPENAI_ENVIRONMENT.items():
        monkeypatch.setenv(name, value)


def read_from_server(url):
    return trope.explain(TEXT, reader=trope.Chat("scripted", url))


@pytest.mark.parametrize("has_base_url", [False, True])
def test_openai_variables_reach_no_other_server(
    server, other_server, openai_environment, monkeypatch, has_base_url
):
    if has_base_url:
        monkeypatch.setenv("OPENAI_BASE_URL", server.url)  # the same host, but another port
    custom_headers = OPENAI_ENVIRONMENT["OPENAI_CUSTOM_HEADERS"]
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", f"{custom_headers}\nauthorization: Bearer secret")
    read_from_server(other_server.url)
    assert "secret" not in str(other_server.request_headers[0])


def test_each_server_receives_its_own_key(server, other_server, openai_environment, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    monkeypatch.setenv("TROPE_API_KEY", " trope-key\n")
    server.script = [GOOD_REPLY]
    read_from_server(server.url)
    read_from_server(other_server.url)
    (headers,) = server.request_headers
    assert headers["Authorization"] == "Bearer secret-key"
    assert headers["OpenAI-Organization"] == "secret-organization"
    assert headers["X-Gateway-Token"] == "secret-gateway"
    assert other_server.request_headers[0]["Authorization"] == "Bearer trope-key"


def test_openai_variables_follow_the_base_url(server, openai_environment, monkeypatch):
    def has_credentials(url):
        with create_client(url, timeout=1) as client:  # sends nothing
            return "secret" in f"{client.api_key} {client.default_headers}"

    assert has_credentials("https://API.openai.com:443/v1")
    assert not has_credentials("http://api.openai.com/v1")
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    assert not has_credentials("https://api.openai.com/v1")


@pytest.mark.parametrize("status", [307, 308])
def test_redirect_to_another_server_is_not_followed(
    server, other_server, openai_environment, monkeypatch, status
):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    server.script = [Reply({}, status, {"Location": f"{other_server.url}/chat/completions"})]
    with pytest.raises(
        TropeError, match=f"redirects to http://127.0.0.1:{other_server.server_port}"
    ):
        read_from_server(server.url)
    assert len(server.requests) == 1
    assert not other_server.requests


def test_redirect_within_a_server_is_followed(server):
    server.script = [Reply({}, 307, {"Location": "/v2/chat/completions"}), GOOD_REPLY]
    assert read_from_server(server.url).scene == GOOD["scene"]
    assert server.request_paths[-1] == "/v2/chat/completions"


def test_local_server_bypasses_the_proxy(server, other_server, monkeypatch):
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("http_proxy", other_server.url.removesuffix("/v1"))
    server.script = [GOOD_REPLY]
    read_from_server(server.url)
    assert (len(server.requests), len(other_server.requests)) == (1, 0)


@pytest.mark.parametrize("path_suffix", ["", "/", "/chat/completions"])
def test_azure_url_keeps_its_query(server, monkeypatch, path_suffix):
    monkeypatch.setenv("TROPE_API_KEY", "azure-key")
    server.script = [GOOD_REPLY]
    read_from_server(f"{server.url}/deployments/m{path_suffix}?api-version=2024-10-21")
    assert server.request_paths == ["/v1/deployments/m/chat/completions?api-version=2024-10-21"]
    assert server.request_headers[0]["api-key"] == "azure-key"


@pytest.mark.parametrize("key", ["“sk-secret”", "sk-secret\nsk-secret", "sk-\u200bsecret"])
def test_malformed_key_is_a_one_line_error(command, server, monkeypatch, key):
    monkeypatch.setenv("TROPE_API_KEY", key)
    result = command("explain", TEXT, "--reader", "m", "--reader-url", server.url)
    (line,) = result.err.splitlines()
    assert result.status == 1
    assert "TROPE_API_KEY" in line and "secret" not in line
    assert not server.requests


def test_malformed_custom_header_is_an_error(server, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", server.url)
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Token: “secret”")
    with pytest.raises(TropeError, match="'X-Token' contains a character"):
        read_from_server(server.url)


@pytest.mark.parametrize(
    "create_reply",
    [
        lambda message: create_error_reply(401, message),
        lambda message: Reply({"error": {"message": message}}),
        lambda message: Reply(message.encode()),
        lambda message: create_chat_reply(None, refusal=message),
    ],
    ids=["HTTP 401", "error object", "plain text", "refusal"],
)
def test_echoed_credentials_are_redacted(command, server, monkeypatch, caplog, create_reply):
    monkeypatch.setenv("TROPE_API_KEY", "sk-secret")
    caplog.set_level(logging.DEBUG, "openai")
    server.script = [create_reply("Incorrect API key: sk-secret, or token: url-secret")]
    url = f"{server.url}?token=url-secret"
    result = command("explain", TEXT, "--reader", "m", "--reader-url", url, "--json")
    assert server.request_headers[0]["Authorization"] == "Bearer sk-secret"
    assert result.status == 1
    assert "Incorrect API key" in result.err
    assert "secret" not in result.out + result.err + caplog.text
