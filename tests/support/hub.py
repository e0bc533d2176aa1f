"""A model hub on loopback, which serves directories and records what is downloaded."""

import hashlib
import json
import re
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from urllib.parse import unquote, urlsplit

from huggingface_hub import constants, hf_api

COMMIT = "1" * 40
REQUEST_PATH = re.compile(r"/(?P<api>api/models/)?(?P<repository>[^/]+/[^/]+)/?(?P<rest>.*)")


class MockHub(ThreadingHTTPServer):
    """`downloads` has the name of each file that was sent, and `request_count` counts all."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), HubRequestHandler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.repositories = {}
        self.listed_sizes = {}
        self.gated_repositories = set()
        self.downloads = []
        self.request_count = 0

    def add_repository(self, name, directory, listed_sizes=None):
        """Serve `directory`. `listed_sizes` replaces the sizes in the model's description."""
        paths = [path for path in Path(directory).rglob("*") if path.is_file()]
        self.repositories[name] = {path.relative_to(directory).as_posix(): path for path in paths}
        self.listed_sizes[name] = listed_sizes or {}

    def list_downloaded_weights(self):
        return sorted(name for name in self.downloads if not name.endswith((".json", ".txt")))


class HubRequestHandler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.request_count += 1
        request = REQUEST_PATH.fullmatch(unquote(urlsplit(self.path).path))
        repository = request and request["repository"]
        files = self.server.repositories.get(repository)
        if files is None:
            self.send_content(b"", 404, {"X-Error-Code": "RepoNotFound"})
        elif request["api"]:
            self.send_listing(repository, files, is_tree=request["rest"].startswith("tree"))
        elif repository in self.server.gated_repositories:
            self.send_content(b"", 401, {"X-Error-Code": "GatedRepo"})
        else:
            self.send_file(files, request["rest"].split("/", 2)[2])

    def do_HEAD(self):
        self.do_GET()

    def send_listing(self, repository, files, is_tree):
        sizes = {name: path.stat().st_size for name, path in files.items()}
        if is_tree:
            listing = [
                {"type": "file", "path": name, "size": size, "oid": compute_etag(files[name])}
                for name, size in sizes.items()
            ]
        else:
            listed_sizes = self.server.listed_sizes[repository]
            siblings = [
                {"rfilename": name, "size": listed_sizes.get(name, size)}
                for name, size in sizes.items()
            ]
            listing = {"id": repository, "sha": COMMIT, "siblings": siblings}
        self.send_content(json.dumps(listing).encode())

    def send_file(self, files, name):
        if name not in files:
            self.send_content(b"", 404, {"X-Error-Code": "EntryNotFound"})
            return
        if self.command == "GET":
            self.server.downloads.append(name)
        self.send_content(files[name].read_bytes(), headers={"ETag": compute_etag(files[name])})

    def send_content(self, content, status=200, headers=None):
        self.send_response(status)
        common_headers = {"Content-Length": len(content), "X-Repo-Commit": COMMIT}
        for name, value in (common_headers | (headers or {})).items():
            self.send_header(name, value)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(content)

    def log_message(self, *_):
        pass


def compute_etag(path):
    return hashlib.sha1(bytes(path)).hexdigest()


@contextmanager
def serve_mock_hub(cache_directory, monkeypatch):
    """Point the hub's client at a new `MockHub`, with an empty cache."""
    with MockHub() as hub:
        url_template = hub.url + "/{repo_id}/resolve/{revision}/{filename}"
        monkeypatch.setattr(constants, "ENDPOINT", hub.url)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", url_template)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(cache_directory))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        monkeypatch.setattr(hf_api.api, "endpoint", hub.url)
        threading.Thread(target=hub.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield hub
        finally:
            hub.shutdown()
