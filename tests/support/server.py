"""A loopback server that speaks OpenAI's protocol, as well or as badly as a test asks."""

import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

CUT = object()
"""Return this from a handler to close the connection without a reply."""


def reply(content, finish="stop", **message):
    choice = {
        "message": {"role": "assistant", "content": content, **message},
        "finish_reason": finish,
    }
    usage = {"prompt_tokens": 11, "completion_tokens": 5, "total_tokens": 16}
    return 200, {"choices": [choice], "usage": usage}


def failure(status, message="it broke", headers=None, **error):
    return status, {"error": {"message": message, **error}}, headers or {}


def adds_up(body):
    """The right answer to a question from `support.sums`."""
    first, second, *_ = *map(int, re.findall(r"\d+", body["messages"][-1]["content"])), 0, 0
    return reply(f"{first} + {second} = {first + second}.\nThe answer is {first + second}.")


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        self._send(*self.server.listing())

    def do_POST(self):
        server = self.server
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        with server.lock:
            server.bodies.append(body)
            server.paths.append(self.path)
            server.headers = self.headers
            server.keys.add(self.headers["Authorization"])
            server.busy += 1
            server.busiest = max(server.busiest, server.busy)
            scripted = server.script.pop(0) if server.script else None
        result = scripted or server.handler
        result = result(body) if callable(result) else result
        with server.lock:
            server.busy -= 1
        if result is CUT:
            self.close_connection = True
        else:
            self._send(*result)

    def _send(self, status, body, headers=()):
        data = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        for name, value in {"Content-Length": len(data), **dict(headers)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(data)

    def log_message(self, *_):
        pass


class Server(ThreadingHTTPServer):
    """Answers from `script` while it lasts, then from `handler`."""

    request_queue_size = 256

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.model = f"openai:fake,base_url={self.url}"
        self.handler, self.script = adds_up, []
        self.listing = lambda: (200, {"data": [{"id": "fake"}]})
        self.bodies, self.keys, self.busy, self.busiest = [], set(), 0, 0
        self.paths = []
        self.lock = threading.Lock()
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def handle_error(self, *_):
        """Clients hang up on purpose here."""

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()
