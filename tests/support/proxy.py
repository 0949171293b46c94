"""A TCP proxy on loopback that can go silent, as a load balancer does when the server behind it has gone."""

import socket
from contextlib import suppress
from threading import Thread


class Proxy:
    """Use it as a context manager. A silent connection stays open and acknowledges packets, but passes nothing on.

    Set `target` to send new connections to another port, as a fail-over does.
    """

    def __init__(self, target):
        self.target = target
        self._listener = socket.create_server(("127.0.0.1", 0))
        self.port = self._listener.getsockname()[1]
        self._open, self._silent = set(), set()
        self._silences_new = False

    def __enter__(self):
        Thread(target=self._accept, daemon=True).start()
        return self

    def __exit__(self, *_):
        _shut(self._listener)
        self._listener.close()
        self.cut()

    def url(self, direct_url):
        return direct_url.replace(f":{self.target}/", f":{self.port}/")

    def silence(self, *, new_too=False):
        """The connections that are open now stay silent for good. New ones work, unless `new_too`, until `resume`."""
        self._silences_new = new_too
        self._silent |= self._open.copy()

    def resume(self):
        self._silences_new = False

    def cut(self):
        """Close every connection."""
        for end in self._open.copy():
            _shut(end)
            end.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                try:
                    server = socket.create_connection(("127.0.0.1", self.target))
                except OSError:
                    client.close()
                    continue
                self._open |= {client, server}
                if self._silences_new:
                    self._silent |= {client, server}
                for source, sink in ((client, server), (server, client)):
                    Thread(target=self._pass_on, args=(source, sink), daemon=True).start()

    def _pass_on(self, source, sink):
        with suppress(OSError):
            source.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            while data := source.recv(65536):
                if source not in self._silent:
                    sink.sendall(data)
        if source not in self._silent:
            _shut(sink)
            self._open.discard(source)
            source.close()


def _shut(end):
    with suppress(OSError):
        end.shutdown(socket.SHUT_RDWR)
