"""Puts the board's serial port before HTTP clients, one whole exchange at a time.

The board cannot tell that a client has hung up, so its response would reach the next one. Clients do that as they close
with a `GET` under way. This reads each response to its end, whether or not its client still waits.
"""

import contextlib
import http.client
import io
import socket
import socketserver
import threading
from collections.abc import Iterator

TIMEOUT = 60


@contextlib.contextmanager
def gateway(board: tuple[str, int]) -> Iterator[str]:
    """Gives the URL for clients. `board` is the TCP address of the serial port, which takes one connection at a time."""
    turn = threading.Lock()

    class Exchange(socketserver.StreamRequestHandler):
        def handle(self) -> None:
            request = read_message(self.rfile)
            if request is None:
                return
            with turn, socket.create_connection(board, TIMEOUT) as port, port.makefile("rb") as output:
                port.sendall(request)
                response = read_message(output)
            with contextlib.suppress(ConnectionError):
                self.wfile.write(response or b"")

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Exchange) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield f"http://127.0.0.1:{server.server_address[1]}/mcp"
        finally:
            server.shutdown()


def read_message(stream: io.BufferedIOBase) -> bytes | None:
    """The bytes of a request or a response, or None if it is cut short."""
    head = b""
    while not head.endswith(b"\r\n\r\n"):
        line = stream.readline()
        if not line:
            return None
        head += line
    length = int(http.client.parse_headers(io.BytesIO(head.partition(b"\r\n")[2])).get("content-length", 0))
    body = stream.read(length)
    return head + body if len(body) == length else None
