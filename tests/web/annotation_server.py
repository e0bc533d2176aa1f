"""The server that the tests of the Annotate and Study tabs share. It loads no model."""

import socket
import threading
from contextlib import contextmanager
from dataclasses import dataclass

import pytest
import uvicorn

import trope
from tests.support.serving import wait_until
from trope.research.annotation.store import AnnotationStore
from trope.web import server


@dataclass
class AnnotationServer:
    """It keeps nothing in memory, so loading tables into `store` is all that a restart does."""

    url: str
    store: AnnotationStore


@contextmanager
def start_annotation_server(store_path):
    """Run the application of `trope.serve` in a thread, which spares a process's imports."""
    apps = []
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(server, "_run_server", lambda app, _: apps.append(app))
        trope.serve(port=0, store=store_path)
    config = uvicorn.Config(apps[0], log_level="warning", timeout_graceful_shutdown=1)
    http_server = uvicorn.Server(config)
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        thread = threading.Thread(target=http_server.run, args=[[listener]], daemon=True)
        thread.start()
        try:
            wait_until(lambda: http_server.started)
            yield AnnotationServer(url, AnnotationStore(store_path))
        finally:
            http_server.should_exit = True
            thread.join()
