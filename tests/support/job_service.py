"""An HTTP job service on loopback, whose answers a test scripts."""

import json
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Event, Thread
from typing import NamedTuple

HANG, HANG_UP = "hang", "hang up"


class Request(NamedTuple):
    method: str
    path: str
    headers: dict
    body: object


class JobService:
    """`answers` has a list for each method, whose last entry repeats. An entry is (code[, headers[, body]]).

    A body is text, or an iterable of its pieces.
    """

    def __init__(self, **answers):
        self.answers, self.requests, self.closing = answers, [], Event()
        service = self

        class Handler(BaseHTTPRequestHandler):
            def answer(self):
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                service.requests.append(
                    Request(self.command, self.path, dict(self.headers), json.loads(body or "null"))
                )
                script = service.answers[self.command]
                entry = script.pop(0) if len(script) > 1 else script[0]
                if entry == HANG:
                    service.closing.wait()
                if entry not in (HANG, HANG_UP):
                    code, headers, text = (*entry, *({}, "")[len(entry) - 1 :])
                    self.send_response(code)
                    for name, value in ({"Retry-After": "0"} | headers).items():
                        self.send_header(name, value)
                    self.end_headers()
                    with suppress(ConnectionError):
                        for piece in [text] if isinstance(text, str) else text:
                            self.wfile.write(piece.encode())

            do_GET = do_POST = do_DELETE = answer

            def log_message(self, *_):
                pass

        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server.server_port}"

    def __enter__(self):
        Thread(target=self.server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self.closing.set()
        self.server.shutdown()
        self.server.server_close()

    def count(self, method):
        return sum(request.method == method for request in self.requests)
