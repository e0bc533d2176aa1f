"""Clients of OpenAI-compatible servers. Credentials go only to their own host, and never print."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import httpx2
import openai

from trope.errors import TropeError
from trope.models.http_client import create_http_client, get_origin

OPENAI_URL = "https://api.openai.com/v1"
PLACEHOLDER_API_KEY = "unset"  # the openai package requires a key, and local servers ignore it
ENDPOINT_SUFFIX = re.compile(r"/(chat/completions|images/generations)/?$")
SECRET_PARAMETER = re.compile("key|token|secret|sig|code|password", re.IGNORECASE)
MIN_SECRET_LENGTH = 8
MAX_MESSAGE_LENGTH = 200


class _ThirdPartyClient(openai.OpenAI):
    """Omits the headers from OPENAI_ORG_ID, OPENAI_PROJECT_ID and OPENAI_CUSTOM_HEADERS."""

    @property
    def default_headers(self) -> dict[str, Any]:
        # An allowlist, so that it also covers whatever a later openai release reads.
        headers = {
            "Accept": "application/json",
            "Content-Type": "application/json",
            "User-Agent": self.user_agent,
            **self.auth_headers,
        }
        # Azure takes a resource key in this header, and an Entra ID token (a JWT) as the bearer.
        if "api-version" in self.default_query and not self.api_key.startswith("eyJ"):
            headers["api-key"] = self.api_key
        return headers


def create_client(url: str, timeout: float, max_retries: int = 2) -> openai.OpenAI:
    """Create a client, with the credentials that the environment holds for its server.

    The `OPENAI_*` variables belong to the origin of OPENAI_BASE_URL, or to api.openai.com if that
    is unset. Any other server receives only TROPE_API_KEY.

    Args:
        url: the API's base URL. Its query, such as Azure's `api-version`, goes with each request.
        timeout: the seconds to wait for each response.
        max_retries: how often a timeout, a connection error, HTTP 429 or 5xx is retried. Use 0
            for a request that may be billed even if no response arrives.

    Raises:
        TropeError: if the URL, the key or a header is malformed.
    """
    server_url = _parse_url(url)
    if server_url is None:
        raise TropeError("The server's URL is invalid. Give one like http://localhost:11434/v1.")
    base_path = ENDPOINT_SUFFIX.sub("", server_url.raw_path.partition(b"?")[0].decode())
    client_type = openai.OpenAI if _is_openai_server(server_url) else _ThirdPartyClient
    client = client_type(
        # The openai package appends an endpoint's path to the whole base URL, after any query.
        base_url=server_url.copy_with(raw_path=base_path.encode() or b"/", fragment=None),
        default_query=dict(server_url.params),
        api_key=_read_api_key(server_url),
        timeout=timeout,
        max_retries=max_retries,
        http_client=create_http_client(server_url, timeout),
    )
    client.admin_api_key = None
    for name, value in client.default_headers.items():
        if isinstance(value, str) and not _is_printable_ascii(name + value):
            raise TropeError(
                f"The header {name!r} contains a character that is not printable ASCII."
                " Correct OPENAI_CUSTOM_HEADERS, OPENAI_ORG_ID or OPENAI_PROJECT_ID."
            )
    return client


@contextmanager
def translate_api_errors(client: openai.OpenAI) -> Iterator[None]:
    """Convert the exceptions of `client`'s requests, raised after its retries, to `TropeError`."""
    server = describe_server(client)
    # No exception is chained, since a traceback would print its unredacted message.
    try:
        yield
    except openai.APITimeoutError:
        raise TropeError(
            f"{server} did not answer in {client.timeout} s. Check it, or increase `timeout`."
        ) from None
    except openai.APIConnectionError:
        raise TropeError(f"{server} cannot be reached. Check the URL, and start it.") from None
    except openai.APIStatusError as error:
        message = sanitize_message(client, extract_error_message(error.body))
        raise TropeError(
            f"{server} answered HTTP {error.status_code}: {message}."
            f" {_suggest_fix(client, error.status_code)}"
        ) from None
    except (json.JSONDecodeError, UnicodeDecodeError, openai.APIResponseValidationError):
        raise TropeError(f"{server} sent a response that is not JSON. Check its log.") from None


def describe_server(client: openai.OpenAI) -> str:
    """Return the subject of an error message. It omits the rest of the URL, which may be secret."""
    return f"The server at {client.base_url.host}"


def extract_error_message(body: Any) -> str:
    """Return the message of an error body, in any of the layouts that servers use."""
    if isinstance(body, list) and body:  # Gemini wraps the error object in a list
        return extract_error_message(body[0])
    if isinstance(body, dict):
        for key in ("error", "message", "detail", "msg"):
            if body.get(key):
                return extract_error_message(body[key])
    return str(body or "no message")


def sanitize_message(client: openai.OpenAI, message: str) -> str:
    """Make a server's message safe to show: without credentials, valid Unicode, and short."""
    for secret in sorted(_collect_secrets(client), key=len, reverse=True):
        pattern = re.escape(secret)
        if len(secret) < MIN_SECRET_LENGTH:  # a dummy key such as "x" occurs inside ordinary words
            pattern = rf"(?<!\w){pattern}(?!\w)"
        message = re.sub(pattern, "[redacted]", message)
    return message.encode(errors="replace").decode()[:MAX_MESSAGE_LENGTH].rstrip(". \n")


def _parse_url(url: str) -> httpx2.URL | None:
    try:
        parsed = httpx2.URL(url.strip())
        parsed.host.encode("idna")  # or the socket module raises, for an empty or overlong label
    except (httpx2.InvalidURL, UnicodeError):
        return None
    return parsed


def _is_openai_server(server_url: httpx2.URL) -> bool:
    """Return whether the `OPENAI_*` environment variables are meant for this server."""
    configured_url = _parse_url(os.environ.get("OPENAI_BASE_URL") or OPENAI_URL)
    return configured_url is not None and get_origin(configured_url) == get_origin(server_url)


def _select_key_variable(server_url: httpx2.URL) -> str:
    """Prefer the key that is bound to the server: TROPE_API_KEY may belong to a second one."""
    has_openai_key = _is_openai_server(server_url) and os.environ.get("OPENAI_API_KEY", "").strip()
    return "OPENAI_API_KEY" if has_openai_key else "TROPE_API_KEY"


def _read_api_key(server_url: httpx2.URL) -> str:
    variable = _select_key_variable(server_url)
    key = os.environ.get(variable, "").strip()
    if not _is_printable_ascii(key):
        raise TropeError(
            f"{variable} contains a character that no key has, such as a curly quote or a line"
            " break. Set it again, without quotes."
        )
    return key or PLACEHOLDER_API_KEY


def _is_printable_ascii(text: str) -> bool:
    return text.isascii() and text.isprintable()


def _collect_secrets(client: openai.OpenAI) -> set[str]:
    secrets = {client.api_key, client.base_url.password}
    for name, value in (*client.default_query.items(), *client.default_headers.items()):
        is_secret = SECRET_PARAMETER.search(name) or "auth" in name.lower()
        if is_secret and isinstance(value, str):
            secrets.add(value.removeprefix("Bearer "))
    return secrets - {"", PLACEHOLDER_API_KEY}


def _suggest_fix(client: openai.OpenAI, status_code: int) -> str:
    fixes = {
        401: f"Set {_select_key_variable(client.base_url)} to a valid key.",
        404: "Check the model's name, and that the URL ends in /v1.",
        429: "Wait, or check your quota.",
    }
    return fixes.get(status_code, "Check its log, or try again.")
