"""Lets a client that speaks stdio use the emulated serial port: bridge.py SOCKET."""

import os
import socket
import sys
import threading
import uuid
from typing import BinaryIO


def synchronize(port: socket.socket, reader: BinaryIO) -> None:
    """Ends the line that the last client left unfinished, and skips the replies that it never read."""
    mark = uuid.uuid4().hex.encode()
    port.sendall(b'\n{"jsonrpc":"2.0","id":"%s","method":"ping"}\n' % mark)
    if not any(mark in line for line in reader):
        raise ConnectionError("the board is gone")


def main() -> None:
    port = socket.socket(socket.AF_UNIX)
    port.connect(sys.argv[1])
    reader = port.makefile("rb")
    synchronize(port, reader)

    def pass_replies() -> None:
        for line in reader:
            sys.stdout.buffer.write(line)
            sys.stdout.buffer.flush()
        os._exit(1)

    threading.Thread(target=pass_replies, daemon=True).start()
    while data := os.read(0, 4096):
        port.sendall(data)
    os._exit(0)


if __name__ == "__main__":
    main()
