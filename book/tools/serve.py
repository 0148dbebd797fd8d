"""Serve the built book to this machine only: `python -m book.tools.serve [--port N]`."""

import argparse
import contextlib
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from book.tools import SITE

LOOPBACK = "127.0.0.1"
DEFAULT_PORT = 8000


class _Handler(SimpleHTTPRequestHandler):
    # Browsers insist on these types for modules and WebAssembly, and not every system's table has them.
    extensions_map = {".js": "text/javascript", ".mjs": "text/javascript", ".wasm": "application/wasm"}  # noqa: RUF012

    def handle(self) -> None:
        with contextlib.suppress(ConnectionError):  # the reader left the page during a download
            super().handle()

    def end_headers(self) -> None:
        self.send_header("Cache-Control", "no-cache")  # a rebuilt page shows on the next reload
        super().end_headers()

    def log_message(self, format: str, *args: object) -> None:
        """Stay quiet: a page makes dozens of requests."""


def make_server(folder: Path, port: int = 0) -> ThreadingHTTPServer:
    """A server for `folder` on loopback. Port 0 takes any free one."""
    return ThreadingHTTPServer((LOOPBACK, port), partial(_Handler, directory=str(folder)))


def open_server(port: int | None) -> ThreadingHTTPServer:
    """A server for the built book. With no port it takes the default, or a free one if that is busy."""
    if port is None:
        with contextlib.suppress(OSError):
            return make_server(SITE, DEFAULT_PORT)
    return make_server(SITE, port or 0)


def main(argv: list[str] | None = None) -> None:
    parser = argparse.ArgumentParser(prog="python -m book.tools.serve", description=__doc__)
    parser.add_argument("--port", type=int, help=f"default: {DEFAULT_PORT}, or a free one if that is taken")
    port = parser.parse_args(argv).port
    if not (SITE / "index.html").is_file():
        parser.error("the book is not built; run `make book` first")
    try:
        server = open_server(port)
    except (OSError, OverflowError) as error:
        parser.error(f"cannot listen on port {port or DEFAULT_PORT}: {error}")
    print(f"The book is at http://{LOOPBACK}:{server.server_port}/ (Ctrl-C stops it)", flush=True)
    with server, contextlib.suppress(KeyboardInterrupt):
        server.serve_forever()


if __name__ == "__main__":
    main()
