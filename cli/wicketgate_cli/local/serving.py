"""Serves WSGI and ASGI apps on loopback, in threads."""

import logging
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from wsgiref.types import WSGIApplication

import uvicorn
from starlette.types import ASGIApp
from werkzeug.serving import make_server

from wicketgate.errors import OperatorError

LOOPBACK = "127.0.0.1"


@contextmanager
def serve_wsgi(app: WSGIApplication, preferred_port: int = 0) -> Iterator[str]:
    """Yields the base URL."""
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    with listen_preferably(preferred_port) as listener:
        server = make_server(LOOPBACK, 0, app, threaded=True, fd=listener.fileno())
    threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
    try:
        yield f"http://{LOOPBACK}:{server.port}"
    finally:
        server.shutdown()


def listen(port: int) -> socket.socket:
    """Takes the port before the app is built, since the app must know its own URL."""
    try:
        listener = socket.create_server((LOOPBACK, port))
    except OSError as error:
        raise OperatorError(f"Cannot listen on port {port}: {error.strerror}. Try --port 0.") from None
    # Accepted sockets inherit it. Without it, every reply waits 40 ms for a delayed acknowledgement.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def listen_preferably(port: int) -> socket.socket:
    """On a free port if that one is taken."""
    try:
        return listen(port)
    except OperatorError:
        return listen(0)


@contextmanager
def serve_asgi(app: ASGIApp, listener: socket.socket) -> Iterator[None]:
    config = uvicorn.Config(app, log_config=None, lifespan="off", proxy_headers=False, timeout_graceful_shutdown=1)
    server = uvicorn.Server(config)
    thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
    thread.start()
    while thread.is_alive() and not server.started:
        time.sleep(0.005)
    try:
        yield
    finally:
        server.should_exit = True
        thread.join()
