"""Serving the console with gunicorn."""

import errno
import fcntl
import gc
import logging
import os
import signal
import socket
import sys
import traceback
from importlib import import_module
from time import monotonic, sleep
from typing import Any

from django.conf import settings
from gunicorn.app.base import BaseApplication

from twmonitor.links import HideSignInLinks
from windows.refusal import Refusal

# A console that has just been told to stop may keep its port this long, for the requests that it is answering.
GRACE_SECONDS = 3


def listen(host: str, port: int) -> socket.socket:
    try:
        family, *_, address = socket.getaddrinfo(host, port, type=socket.SOCK_STREAM, flags=socket.AI_PASSIVE)[0]
        deadline = monotonic() + GRACE_SECONDS
        while True:
            try:
                return socket.create_server(address[:2], family=family, backlog=512)
            except OSError as error:
                if error.errno != errno.EADDRINUSE or monotonic() > deadline:
                    raise
            sleep(0.05)
    except (OSError, UnicodeError) as error:
        number = getattr(error, "errno", 0)
        reason = os.strerror(number) if number > 0 else "no such address"
        raise Refusal(f"Cannot listen on {host}:{port}: {reason}. Choose another with --host or --port.") from None


def address(listener: socket.socket) -> str:
    host, port = listener.getsockname()[:2]
    host = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


class Console(BaseApplication):  # type: ignore[misc]
    def __init__(self, listener: socket.socket, processes: int) -> None:
        self._options = {
            "bind": f"fd://{listener.detach()}",
            "workers": processes,
            "worker_class": "gthread",
            "threads": 8,
            "graceful_timeout": GRACE_SECONDS,
            "loglevel": "warning",
            "control_socket_disable": True,
        }
        logging.getLogger("gunicorn.error").addFilter(HideSignInLinks())
        super().__init__()

    def load_config(self) -> None:
        for name, value in self._options.items():
            self.cfg.set(name, value)

    def load(self) -> Any:
        from twmonitor.wsgi import application

        # A full collection over all the loaded code is a pause of 20 ms or more, in the middle of some request.
        import_module(settings.ROOT_URLCONF)
        gc.freeze()
        return application


class ConsoleProcess:
    """The console as a child that cannot outlive this process. Make it before any thread or connection."""

    def __init__(self, listener: socket.socket) -> None:
        held, self._lifeline = os.pipe()
        self._is_stopping = False
        sys.stdout.flush()
        self._pid = os.fork()
        if self._pid == 0:
            os.close(self._lifeline)
            _serve_while_open(held, listener)
        os.close(held)
        listener.close()

    @property
    def has_ended(self) -> bool:
        if self._pid and os.waitpid(self._pid, os.WNOHANG)[0]:
            self._pid = 0
        return not self._pid

    def stop(self) -> None:
        if not (self._is_stopping or self.has_ended):
            os.kill(self._pid, signal.SIGQUIT)
        self._is_stopping = True

    def close(self) -> None:
        self.stop()
        if self._pid:
            os.waitpid(self._pid, 0)
        os.close(self._lifeline)


def _serve_while_open(pipe: int, listener: socket.socket) -> None:
    try:
        # Out of reach of the terminal's signals, which are the parent's to answer.
        os.setsid()
        # The kernel sends SIGIO to this whole group when the parent's end of the pipe closes.
        signal.signal(signal.SIGIO, lambda *_: os._exit(0))
        fcntl.fcntl(pipe, fcntl.F_SETOWN, -os.getpid())
        fcntl.fcntl(pipe, fcntl.F_SETFL, os.O_ASYNC)
        Console(listener, processes=1).run()
    except Exception:
        traceback.print_exc()
    finally:
        os._exit(0)
