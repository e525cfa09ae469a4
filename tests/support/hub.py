"""As much of the Hugging Face hub as a download needs, on loopback, with faults on demand."""

import hashlib
import json
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

REPOSITORY, COMMIT = "somebody/tiny", "a1" * 20


@contextmanager
def hub_of(folder):
    """Yields its URL and `faults`: by a part of a path, a status (and code), "hang up" or "cut short"."""
    faults = {}

    def content_of(path):
        contents = {file.name: file.read_bytes() for file in folder.iterdir()}
        if "/resolve/" in path:
            return contents.get(path.rpartition("/")[2])
        listing = [
            {"type": "file", "path": name, "size": len(one), "oid": hashlib.sha1(one).hexdigest()}
            for name, one in contents.items()
        ]
        return json.dumps(listing if "/tree/" in path else {"id": REPOSITORY, "sha": COMMIT}).encode()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            path = urlsplit(self.path).path
            fault = next((one for part, one in faults.items() if part in path), None)
            if fault == "hang up":
                return
            status, code = (
                fault if isinstance(fault, tuple) else (fault if isinstance(fault, int) else 200, "")
            )
            if (content := content_of(path) if status == 200 else b"") is None:
                status, code, content = 404, "EntryNotFound", b""
            self.send_response(status)
            self.send_header("X-Error-Code", code)
            self.send_header("Content-Length", str(len(content)))
            self.send_header("X-Repo-Commit", COMMIT)
            self.send_header("ETag", hashlib.sha1(content).hexdigest())
            self.end_headers()
            if self.command == "GET" and fault != "cut short":
                with suppress(ConnectionError):
                    self.wfile.write(content)

        def do_HEAD(self):
            self.do_GET()

        def log_message(self, *_):
            """Quiet."""

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}", faults
        finally:
            server.shutdown()
