"""An OpenAI-compatible server on loopback that sends scripted replies."""

import json
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

KEEP_ALIVE_INTERVAL = 0.02


@dataclass
class Reply:
    """An HTTP response.

    Attributes:
        body: sent unchanged if it is bytes, and as JSON otherwise.
        delay: the seconds before the status line.
        keep_alive_count: how many newlines precede the body, one per `KEEP_ALIVE_INTERVAL`.
    """

    body: object
    status: int = 200
    headers: dict = field(default_factory=dict)
    delay: float = 0
    keep_alive_count: int = 0


def create_chat_reply(content, finish_reason="stop", **message_fields):
    """Return a chat completion. A dict as `content` is sent as JSON text."""
    if isinstance(content, dict):
        content = json.dumps(content)
    message = {"role": "assistant", "content": content, **message_fields}
    return Reply({"choices": [{"index": 0, "finish_reason": finish_reason, "message": message}]})


def create_error_reply(status, message):
    return Reply({"error": {"message": message}}, status, {"Retry-After": "0.01"})


class ScriptedServer(ThreadingHTTPServer):
    """A context manager that serves `script`, and records each request.

    Attributes:
        script: replies, or functions from a request's body to a reply. The last one repeats.
        requests: each request's parsed body.
        request_headers: each request's headers.
        request_paths: each request's path, with its query.
    """

    def __init__(self):
        super().__init__(("127.0.0.1", 0), ScriptedRequestHandler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.script = []
        self.requests = []
        self.request_headers = []
        self.request_paths = []
        self.lock = threading.Lock()
        self.stopped = threading.Event()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.stopped.set()
        self.shutdown()
        self.server_close()

    def handle_error(self, *_):
        """Ignore the broken pipe of a client that timed out."""


class ScriptedRequestHandler(BaseHTTPRequestHandler):
    def do_POST(self):
        server = self.server
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        with server.lock:
            server.requests.append(request)
            server.request_headers.append(self.headers)
            server.request_paths.append(self.path)
            reply = server.script.pop(0) if len(server.script) > 1 else server.script[0]
        self.send_reply(reply(request) if callable(reply) else reply)

    def send_reply(self, reply):
        self.server.stopped.wait(reply.delay)
        self.send_response(reply.status)
        for name, value in {"Content-Type": "application/json", **reply.headers}.items():
            self.send_header(name, value)
        self.end_headers()
        for _ in range(reply.keep_alive_count):
            self.wfile.write(b"\n")
            self.server.stopped.wait(KEEP_ALIVE_INTERVAL)
        is_raw = isinstance(reply.body, bytes)
        self.wfile.write(reply.body if is_raw else json.dumps(reply.body).encode())

    def log_message(self, *_):
        pass
