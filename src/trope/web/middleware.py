"""Access control: who may call the server, and which of Gradio's routes are exposed."""

import base64
import ipaddress
import json
import re
import secrets
from collections.abc import Iterator, Mapping
from contextlib import suppress
from urllib.parse import SplitResult, urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

# Gradio's other routes serve files by path, fetch URLs, or call the page's handlers unchecked.
ALLOWED_PATHS = re.compile(
    r"/|/(api|assets|static|svelte|workspaces)/.*|/(openapi\.json|config|theme\.css)"
    r"|/(annotate|study)(/[a-z]+)?"
    r"|/gradio_api/(queue/(join|data)|heartbeat/\w+|info|app_id)"
)
PAGE_PATHS = ("/", "/annotate", "/study")
GRADIO_EVENT_PATH = "/gradio_api/queue/join"
SECURITY_HEADERS = {
    # Gradio's own scripts need the two unsafe sources. No other host is allowed.
    "Content-Security-Policy": "default-src 'self' data: blob: 'unsafe-inline' 'unsafe-eval';"
    " frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
}


def is_loopback(host: str | None) -> bool:
    """Return whether `host` is "localhost" or a loopback IP address."""
    with suppress(ValueError):
        return ipaddress.ip_address(host or "").is_loopback
    return host == "localhost"


def create_error_response(
    status_code: int, message: str, headers: Mapping[str, str] | None = None
) -> Response:
    """Return the JSON response that every failure has."""
    return JSONResponse({"error": message}, status_code, headers)


class AccessControlMiddleware:
    """Rejects unauthorized and cross-site requests, and adds security headers to responses.

    Args:
        app: the application to protect.
        token: the secret that callers must send. Without one, only loopback host names are served.
    """

    def __init__(self, app: ASGIApp, token: str | None) -> None:
        self.app = app
        self.token = token

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "lifespan":
            return await self.app(scope, receive, send)
        if scope["type"] != "http":
            return await send({"type": "websocket.close"})

        async def send_with_security_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(SECURITY_HEADERS)
            await send(message)

        rejection = self._check_access(Headers(scope=scope), scope["path"])
        if rejection is None and scope["path"] == GRADIO_EVENT_PATH:
            body = await Request(scope, receive).body()
            receive = _replay_body(body, receive)
            if not _is_safe_event_body(body):
                rejection = create_error_response(422, "Upload the file itself, not its URL.")
        await (rejection or self.app)(scope, receive, send_with_security_headers)

    def _check_access(self, headers: Headers, path: str) -> Response | None:
        """Return the response that rejects a request, or None to allow it."""
        host = headers.get("host", "")
        # DNS rebinding: another site can resolve its name to this machine, but has no token.
        if not self.token and not is_loopback(_split_url(f"//{host}").hostname):
            return create_error_response(
                403, "Without a token, this server answers only as localhost."
            )
        if _is_cross_site(headers, host, path):
            return create_error_response(403, "Another site's page cannot call this server.")
        if self.token and not secrets.compare_digest(_read_token(headers), self.token.encode()):
            challenge = {"WWW-Authenticate": 'Basic realm="trope", charset="UTF-8"'}
            return create_error_response(
                401, "Give the token, as a bearer token or a password.", challenge
            )
        if not ALLOWED_PATHS.fullmatch(path):
            return create_error_response(404, "There is no such route.")
        return None


def _is_cross_site(headers: Headers, host: str, path: str) -> bool:
    """Return whether another site sent the request. Following a link to the page is allowed."""
    if "origin" in headers:
        origin_host = _split_url(headers["origin"]).netloc
        if not origin_host or origin_host != host:
            return True
    is_link_to_page = headers.get("sec-fetch-mode") == "navigate" and path in PAGE_PATHS
    return headers.get("sec-fetch-site") in ("cross-site", "same-site") and not is_link_to_page


def _split_url(url: str) -> SplitResult:
    """Parse a URL. All components of a malformed one are empty."""
    with suppress(ValueError):
        return urlsplit(url)
    return urlsplit("")


def _read_token(headers: Headers) -> bytes:
    """Return the bearer token or the Basic password, which is empty if there is neither."""
    scheme, _, credentials = headers.get("authorization", "").partition(" ")
    if scheme.lower() == "basic":
        with suppress(ValueError):
            _, _, password = base64.b64decode(credentials).partition(b":")
            return password
    return credentials.encode("latin-1") if scheme.lower() == "bearer" else b""


def _is_safe_event_body(body: bytes) -> bool:
    """Return whether `body` is JSON in which no file's path is a URL, which Gradio would fetch."""
    paths: list[object] = []
    try:
        json.loads(body, object_hook=lambda json_object: paths.append(json_object.get("path")))
    except (RecursionError, ValueError):
        return False
    return not any("://" in str(path) for path in paths)


def _replay_body(body: bytes, receive: Receive) -> Receive:
    """Return a `receive` callable that first delivers a body that has already been read."""
    buffered_messages: Iterator[Message] = iter([{"type": "http.request", "body": body}])

    async def receive_message() -> Message:
        return next(buffered_messages, None) or await receive()

    return receive_message
