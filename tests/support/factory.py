"""A Data Factory on loopback: the REST calls that twmonitor makes, with faults that a test scripts."""

import json
import re
from collections import defaultdict
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Event, Thread
from urllib.parse import unquote, urlsplit
from uuid import uuid4

import pytest

from tests.support.job_service import HANG, HANG_UP

ADF = {"subscription": "sub-1", "resource_group": "data", "factory": "sales"}
TOKEN = "fixed-t0ken"

_BASE = "/subscriptions/sub-1/resourceGroups/data/providers/Microsoft.DataFactory/factories/sales"
_ROUTES = {
    "create": "POST {}/pipelines/([^/]+)/createRun",
    "poll": "GET {}/pipelineruns/([^/]+)",
    "cancel": "POST {}/pipelineruns/([^/]+)/cancel",
    "pipeline": "GET {}/pipelines/([^/]+)",
    "factory": "GET {}()",
}


class Factory:
    """A run takes the next of `statuses` at each poll, and the last repeats.

    `faults` lists, for a route, what its next requests get instead of an answer: a status code, HANG or HANG_UP.
    A create that is spoilt by anything but a 4xx has started its run all the same, as it may in Azure.
    """

    def __init__(self):
        self.pipelines, self.statuses, self.message = {"Copy Sales"}, ["Queued", "InProgress", "Succeeded"], ""
        self.faults, self.calls, self.runs, self.closing = defaultdict(list), [], {}, Event()
        factory = self

        class Handler(BaseHTTPRequestHandler):
            def answer(self):
                body = json.loads(self.rfile.read(int(self.headers.get("Content-Length", 0))) or "{}")
                code, reply = factory.answer(self.command, urlsplit(self.path), self.headers["Authorization"], body)
                if self.path.partition("?")[0].endswith("createRun") and self.headers.get_content_subtype() != "json":
                    code, reply = _error(415, "UnsupportedMediaType", "The body must be application/json.")
                if code == HANG:
                    factory.closing.wait()
                if code not in (HANG, HANG_UP):
                    self.send_response(code)
                    self.send_header("Content-Type", "application/json")
                    if code == 429:
                        self.send_header("Retry-After", "0")
                    self.end_headers()
                    self.wfile.write(b"" if reply is None else json.dumps(reply).encode())

            do_GET = do_POST = answer

            def log_message(self, *_):
                pass

        self.server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        self.environment = {
            "TWMONITOR_ADF_ENDPOINT": f"http://127.0.0.1:{self.server.server_port}",
            "TWMONITOR_ADF_TOKEN": TOKEN,
        }

    def answer(self, method, url, authorization, body):
        matches = {key: re.fullmatch(each.format(_BASE), f"{method} {url.path}", re.I) for key, each in _ROUTES.items()}
        route, name = next(((key, unquote(match[1])) for key, match in matches.items() if match), ("", ""))
        self.calls.append(route)
        if authorization != f"Bearer {TOKEN}":
            return _error(401, "InvalidAuthenticationToken", "The access token is invalid.")
        if "api-version=2018-06-01" not in url.query.split("&"):
            return _error(400, "InvalidApiVersionParameter", "The api-version is invalid.")
        if not self.faults[route]:
            return self._serve(route, name, body)
        fault = self.faults[route].pop(0)
        if route == "create" and fault not in range(400, 500):
            self._serve(route, name, body)
        return _error(fault, "Scripted", "Words from Azure.")

    def _serve(self, route, name, body):
        if not route or (name and name not in self.pipelines | self.runs.keys()):
            return _error(404, "NotFound", "It was not found.")
        if route == "create":
            self.runs[run_id := str(uuid4())] = (name, body)
            return 200, {"runId": run_id}
        if route == "cancel":
            self.statuses = ["Canceling", "Cancelled"]
            return 200, None
        if route == "poll":
            status = self.statuses.pop(0) if len(self.statuses) > 1 else self.statuses[0]
            return 200, {"runId": name, "pipelineName": self.runs[name][0], "status": status, "message": self.message}
        return 200, {"id": _BASE, "name": name or ADF["factory"], "properties": {}}


def _error(status, code, message):
    return status, {"error": {"code": code, "message": message, "target": None, "details": None}}


@pytest.fixture
def factory(monkeypatch):
    factory = Factory()
    for name, value in factory.environment.items():
        monkeypatch.setenv(name, value)
    with factory.server as server:
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        yield factory
        factory.closing.set()
        server.shutdown()
