"""HTTP pipelines: one POST, and polling if it is answered with 202 and a Location."""

import json
import socket
from contextlib import suppress
from time import monotonic
from typing import Any, NamedTuple
from urllib.parse import urljoin

import requests
from urllib3.exceptions import HTTPError, NewConnectionError
from urllib3.util import parse_url

from windows.models import Reason, Status
from windows.runners.job import SUCCESS, Job, Outcome
from windows.runners.remote import REQUEST_SECONDS, NotYet, Service, Started, retry_after

BODY_KEPT = 64 * 1024
# Some services report a failed job as a lasting 500 from its status address.
PATIENCE_WITH_500 = 300

_RUNNING = {"accepted", "notstarted", "pending", "queued", "running", "inprogress", "canceling", "cancelling"}
_ENDED_BADLY = {"failed", "canceled", "cancelled", "terminated"}


class _Reply(NamedTuple):
    code: int
    location: str
    later: NotYet
    body: bytes


class HttpService(Service):
    answers_at_the_end = True

    def __init__(self, job: Job, environment: dict[str, str]) -> None:
        super().__init__(job, environment)
        self.url, name = job.pipeline.remote["url"], job.pipeline.remote.get("token_env")
        self.token = environment.get(name, "").strip() if name else ""
        if name and not (self.token and self.token.isascii() and self.token.isprintable()):
            raise ValueError(f"Could not start on {socket.gethostname()}: {name} is not set to a token there.")
        job.output.hide([self.token])
        self.erring_since: float | None = None

    def start(self) -> NotYet | Outcome:
        job = self.job
        payload = {
            "trigger": job.trigger_name,
            "pipeline": job.pipeline_name,
            **job.window_facts(),
            "run_id": job.run_id,
            "attempt": job.number,
            "parameters": {name: parameter.value for name, parameter in job.parameters.items()},
        }
        try:
            reply = self._ask("POST", self.url, job.pipeline.timeout.total_seconds() + 1, payload)
        except (requests.RequestException, HTTPError) as error:
            if isinstance(getattr(error.args[0] if error.args else None, "reason", None), NewConnectionError):
                return Outcome.failure(Reason.CANNOT_START, f"Could not connect to {_origin(self.url)}.")
            detail = f"The request broke off ({type(error).__name__}), so the job may or may not have run."
            return Outcome.failure(Reason.UNANSWERED, detail)
        if reply.code == 429:
            return reply.later
        if reply.code == 202 and reply.location:
            if not _origin(reply.location):
                return _failure("The service accepted the job, but its Location is no HTTP address.")
            return Started(reply.later.seconds, reply.location)
        return SUCCESS if 200 <= reply.code < 300 else _failure(f"The service answered {reply.code}.")

    def poll(self, handle: str) -> NotYet | Outcome:
        if not (reply := self._try("GET", handle)):
            return NotYet()
        self.erring_since = (self.erring_since or monotonic()) if reply.code == 500 else None
        if self.erring_since and monotonic() - self.erring_since > PATIENCE_WITH_500:
            return _failure("The job's status address has answered 500 for five minutes.")
        status = _status_in(reply.body) if reply.code < 300 else ""
        if status in _ENDED_BADLY:
            return _failure(f"The service says that the job {'failed' if status == 'failed' else 'was cancelled'}.")
        if reply.code in (202, 408, 429) or reply.code >= 500 or status in _RUNNING:
            return reply.later
        # A redirect to the result is the usual way to say that it is there.
        if reply.code < 300 or reply.code in (302, 303):
            return SUCCESS
        return _failure(f"The job's status address answered {reply.code}.")

    def cancel(self, handle: str) -> NotYet | bool:
        reply = self._try("DELETE", handle)
        if reply is None or reply.code in (408, 429, 500, 502, 503, 504):
            return reply.later if reply else NotYet()
        if reply.code >= 300:
            self.say("The service did not take the cancel. The job may still be running.")
        return reply.code == 202

    def _try(self, method: str, url: str) -> _Reply | None:
        try:
            return self._ask(method, url, REQUEST_SECONDS)
        except (requests.RequestException, HTTPError) as error:
            self.say(f"{method} {_origin(url)}: {type(error).__name__}. Trying again.")
            return None

    def _ask(self, method: str, url: str, seconds: float, payload: Any = None) -> _Reply:
        def authorise(request: requests.PreparedRequest) -> requests.PreparedRequest:
            # Given even with no token to add, or requests would look for credentials in ~/.netrc.
            if self.token and _origin(request.url or "") == _origin(self.url):
                request.headers["Authorization"] = f"Bearer {self.token}"
            return request

        headers = {"Idempotency-Key": f"{self.job.run_id}-{self.job.known_failures + 1}"} if method == "POST" else {}
        with requests.request(
            method,
            url,
            json=payload,
            headers=headers,
            auth=authorise,
            timeout=(REQUEST_SECONDS, seconds),
            allow_redirects=False,
            stream=True,
        ) as response:
            body = response.raw.read(BODY_KEPT, decode_content=True)
        # Only the origin: a path or a query may hold a key.
        self.say(f"{method} {_origin(url)}: {response.status_code} {body.decode(errors='replace')}".strip())
        location = ""
        with suppress(KeyError, ValueError):
            location = urljoin(url, response.headers["Location"])
        return _Reply(response.status_code, location, retry_after(response.headers.get("Retry-After")), body)


def _origin(url: str) -> str:
    """By the parser that will make the connection, so that the two cannot disagree on the host."""
    with suppress(HTTPError):
        parts = parse_url(url)
        if parts.scheme in ("http", "https") and parts.host:
            return f"{parts.scheme}://{parts.host}:{parts.port or (443 if parts.scheme == 'https' else 80)}"
    return ""


def _status_in(body: bytes) -> str:
    with suppress(ValueError, RecursionError, AttributeError):
        return "".join(filter(str.isalpha, json.loads(body).get("status").casefold()))
    return ""


def _failure(detail: str) -> Outcome:
    return Outcome(Status.FAILED, Reason.REMOTE, detail)
