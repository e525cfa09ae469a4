"""An OpenAI-compatible chat endpoint on loopback, which answers with whatever function it is given."""

import json
import threading
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from forgetd_worker.annotation.offline.prompts import Canary


def completion(content, finish_reason="stop"):
    return (
        200,
        {},
        {"choices": [{"message": {"role": "assistant", "content": content}, "finish_reason": finish_reason}]},
    )


def question(body):
    """The text, and in the backward pass the span, that a call asks about."""
    return json.loads(body["messages"][-1]["content"])


def finding(*values, scores=None):
    """A well-behaved model that finds these values wherever they occur."""

    def answer(body):
        asked = question(body)
        if "span" in asked:
            return completion(str((scores or {}).get(asked["span"], 2)))
        found = [value for value in (*values, Canary().secret) if value in asked["text"]]
        return completion(json.dumps([{"text": value, "type": "OTHER"} for value in found]))

    return answer


@contextmanager
def chat_server(answer):
    """`answer(body)` gives (status, headers, body). Yields the base URL and the list of calls so far."""
    calls = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(raw := self.rfile.read(int(self.headers["Content-Length"])))
            calls.append({"path": self.path, "authorization": self.headers["Authorization"], "body": body})
            calls[-1] |= {"raw": raw.decode(), "headers": dict(self.headers)}
            status, headers, reply = answer(body)
            content = json.dumps(reply).encode()
            with suppress(ConnectionError):  # The caller may have timed out.
                self.send_response(status)
                for name, value in {"Content-Length": str(len(content)), **headers}.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(content)

        def log_message(self, *_):
            """Quiet."""

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/v1", calls
        finally:
            server.shutdown()
