"""`trope.serve`. The web libraries are an optional extra, so they are imported inside functions."""

import logging
import os
import socket
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from trope.config import DEFAULT_STORE_PATH, Chat, Drawing
from trope.data.tables import PathInput, TableSources
from trope.detection.api import DetectorInput, get_detector
from trope.errors import TropeError, require_extra, require_range
from trope.illustration.illustrator import Illustrator
from trope.reading.api import ReaderInput, get_reader
from trope.research.annotation.preparation import prepare_store

if TYPE_CHECKING:
    from fastapi import FastAPI

MIN_TOKEN_LENGTH = 12
SHUTDOWN_TIMEOUT_SECONDS = 1


def serve(
    *,
    host: str = "127.0.0.1",
    port: int = 7860,
    token: str | None = None,
    reader: ReaderInput = None,
    drawing: Drawing | None = None,
    illustrator: Illustrator | None = None,
    detector: DetectorInput = None,
    vision: Chat | None = None,
    device: str = "auto",
    precision: str = "auto",
    annotate: TableSources = (),
    study: TableSources = (),
    store: PathInput = DEFAULT_STORE_PATH,
    on_ready: Callable[[str], object] | None = None,
) -> None:
    """Serve the page and the HTTP API until interrupted. Each model loads on its first use.

    Args:
        host: the address to listen on. Any but a loopback address requires `token`.
        port: the port to listen on. 0 selects a free one.
        token: the secret that callers must send, by default the value of `TROPE_TOKEN`.
        reader: a chat model's hub id or directory, a `Chat`, or a `Reader`.
        drawing: the image model, and the default settings for image generation.
        illustrator: an `Illustrator` to use instead of `drawing`.
        detector: a directory that `train` wrote, or a `Detector`. By default, the bundled one.
        vision: a vision model on a server, which adds a description and a translation to each
            explained detection. The images are sent to that server.
        device: the device of each model that does not specify its own. With "auto", the reader and
            the detector use that of `drawing`.
        precision: the precision of each model that does not specify its own, likewise.
        annotate: advertisements to add to the store: images, directories, or tables, which may be
            files or in memory.
        study: tables of `metaphor`, `system` and `image`, which become the store's study. A
            metaphor that they no longer list is withdrawn, and keeps its votes.
        store: the SQLite file that holds the items and the answers.
        on_ready: called with the page's URL once the port is open.

    Raises:
        TropeError: the web extra is missing, an argument is invalid, the port is unavailable, or
            the detector, the store or a table cannot be read.
    """
    require_extra("web", "trope serve")
    require_range("port", port, 0, 65535)
    token = _resolve_token(token, host)
    _validate_vision(vision)
    if drawing and illustrator:
        raise TropeError("`drawing` and `illustrator` both select the image model. Give only one.")
    drawing = drawing or Drawing()
    device = drawing.device if device == "auto" else device
    precision = drawing.precision if precision == "auto" else precision
    drawing = replace(
        drawing,
        device=device if drawing.device == "auto" else drawing.device,
        precision=precision if drawing.precision == "auto" else drawing.precision,
    )
    os.environ |= {"GRADIO_ANALYTICS_ENABLED": "False", "HF_HUB_DISABLE_TELEMETRY": "1"}
    with _create_listener(host, port) as listener:
        from trope.web.service import InferenceService

        service = InferenceService(
            reader=get_reader(reader, device, precision),
            illustrator=illustrator or drawing,
            detector=get_detector(detector, device, precision),
            vision=vision,
        )
        annotation_store = prepare_store(store, annotate, study)
        # Last, because importing Gradio takes seconds that an invalid argument should not cost.
        from trope.web.app import create_app

        app = create_app(service, annotation_store, token)
        url_host = f"[{host}]" if ":" in host else host
        if on_ready:
            on_ready(f"http://{url_host}:{listener.getsockname()[1]}")
        _run_server(app, listener)


def _resolve_token(token: str | None, host: str) -> str | None:
    """Return the token to require, which may be None only on a loopback host."""
    from trope.web.middleware import is_loopback

    token = token or os.environ.get("TROPE_TOKEN") or None
    fix = f"Set TROPE_TOKEN to a secret of at least {MIN_TOKEN_LENGTH} characters."
    if token is None and not is_loopback(host):
        raise TropeError(f"Serving on {host} needs a token. {fix}")
    if token is not None and len(token) < MIN_TOKEN_LENGTH:
        raise TropeError(f"The token is too short. {fix}")
    return token


def _validate_vision(vision: Chat | None) -> None:
    if vision is not None and not vision.url:
        raise TropeError("The vision model must be on a server. Give its URL with `vision.url`.")


def _create_listener(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except OSError as error:
        raise TropeError(
            f"Cannot listen on {host}, port {port} ({error.strerror}). Choose another `port`."
        ) from None
    # Connections inherit this. Without it, each response on a reused connection waits 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def _run_server(app: "FastAPI", listener: socket.socket) -> None:
    import uvicorn

    config = uvicorn.Config(
        app, log_level="warning", timeout_graceful_shutdown=SHUTDOWN_TIMEOUT_SECONDS
    )
    server = uvicorn.Server(config)
    # An open page never ends its event streams, so cutting them at shutdown is not an error.
    logging.getLogger("uvicorn.error").addFilter(lambda _: not server.should_exit)
    server.run([listener])
