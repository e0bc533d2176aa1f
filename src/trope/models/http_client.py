"""An HTTP client that talks to one server only, and bounds the time of each response."""

import ipaddress
import os
import ssl
import time
from collections.abc import Iterator
from functools import lru_cache, partial

import httpx2
import openai

from trope.errors import TropeError


def create_http_client(server_url: httpx2.URL, timeout: float) -> httpx2.Client:
    """Create the transport of an `openai` client.

    Args:
        server_url: a redirect to any other origin raises `TropeError` before anything is sent.
        timeout: the seconds that a response body may take in total.

    Raises:
        TropeError: if the environment's proxy or certificate settings are unusable.
    """
    try:
        return openai.DefaultHttpxClient(
            verify=_load_ssl_context(os.getenv("SSL_CERT_FILE"), os.getenv("SSL_CERT_DIR")),
            # HTTP_PROXY would otherwise receive a local server's requests, with their key.
            trust_env=not _is_loopback(server_url.host),
            event_hooks={
                "request": [partial(_require_same_server, server_url)],
                "response": [partial(_set_body_deadline, timeout)],
            },
        )
    except (ImportError, OSError, ValueError, httpx2.InvalidURL) as error:
        # Its message may quote a proxy URL with a password.
        raise TropeError(
            f"The HTTP client cannot be created ({type(error).__name__}). Check HTTPS_PROXY,"
            " HTTP_PROXY, ALL_PROXY and SSL_CERT_FILE. A SOCKS proxy needs `pip install socksio`."
        ) from None


def get_origin(url: httpx2.URL) -> tuple[str, str, int | None]:
    """Return a URL's scheme, host and port. The port is None if it is the scheme's default."""
    return url.scheme, url.host, url.port


@lru_cache(maxsize=1)
def _load_ssl_context(*_certificate_paths: str | None) -> ssl.SSLContext:
    """Loading certificates takes 50 ms. httpx2 reads the paths itself; they are the cache key."""
    return httpx2.create_ssl_context()


def _is_loopback(host: str) -> bool:
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")
    return address.is_loopback or address.is_unspecified


def _require_same_server(server_url: httpx2.URL, request: httpx2.Request) -> None:
    """Across origins httpx2 drops only `Authorization`, and forwards other headers and the body."""
    origin = get_origin(request.url)
    is_https_upgrade = server_url.port is None and origin == ("https", server_url.host, None)
    if origin != get_origin(server_url) and not is_https_upgrade:
        target = f"{request.url.scheme}://{request.url.netloc.decode()}"
        raise TropeError(
            f"The server at {server_url.host} redirects to {target}, and nothing was sent there."
            " If you trust that server, give its URL."
        )


def _set_body_deadline(timeout: float, response: httpx2.Response) -> None:
    """httpx2's timeout applies to each read, so keep-alive whitespace would defeat it."""
    assert isinstance(response.stream, httpx2.SyncByteStream)
    response.stream = _DeadlineStream(response.stream, time.monotonic() + timeout)


class _DeadlineStream(httpx2.SyncByteStream):
    def __init__(self, stream: httpx2.SyncByteStream, deadline: float) -> None:
        self._stream = stream
        self._deadline = deadline

    def __iter__(self) -> Iterator[bytes]:
        for chunk in self._stream:
            if time.monotonic() > self._deadline:
                raise httpx2.ReadTimeout("The response body did not end in time.")
            yield chunk

    def close(self) -> None:
        self._stream.close()
