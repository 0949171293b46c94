"""An HTTP server on loopback that stands for a chat or paging service."""

import json
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread
from urllib.parse import parse_qsl


class Receiver(ThreadingHTTPServer):
    """It holds its port from the start, and refuses connections until `listen`. `before_answer` runs mid-request."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler, bind_and_activate=False)
        self.server_bind()
        self.address = f"127.0.0.1:{self.server_port}"
        self.url = f"json://{self.address}/s3cret"
        self.status, self.before_answer = 200, lambda: None
        self.messages, self.pings = [], []
        self._thread = Thread(target=self.serve_forever, args=[0.01], daemon=True)

    def listen(self):
        self.server_activate()
        self._thread.start()
        return self

    @property
    def titles(self):
        return [message["title"] for message in self.messages]

    def __exit__(self, *_):
        if self._thread.is_alive():
            self.shutdown()
        self.server_close()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.pings.append(self.path)
        self.answer()

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        self.server.before_answer()
        if self.server.status == 200:
            is_form = "urlencoded" in self.headers["Content-Type"]
            self.server.messages.append(dict(parse_qsl(body.decode())) if is_form else json.loads(body))
        self.answer()

    def answer(self):
        self.send_response(self.server.status)
        self.end_headers()
        self.wfile.write(b"ok" if "/services/" in self.path else b'{"requestId": "1"}')

    def log_message(self, *_):
        pass
