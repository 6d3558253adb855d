"""Runs the firmware under QEMU, talks to its serial port, and measures it from outside."""

import contextlib
import json
import socket
import subprocess
from pathlib import Path

from elftools.elf.elffile import ELFFile

from bridge import synchronize

PATIENCE = 60
STACK_PAINT = b"\xcc"


class Image:
    """Where the linker put things."""

    def __init__(self, path):
        with open(path, "rb") as file:
            elf = ELFFile(file)
            self.flash = sum(segment["p_filesz"] for segment in elf.iter_segments("PT_LOAD"))
            symbols = {symbol.name: symbol for symbol in elf.get_section_by_name(".symtab").iter_symbols()}
        [heap] = [symbol for name, symbol in symbols.items() if "HEAP_MEMORY" in name]
        # The cell's last byte says that it is taken.
        self.heap = range(heap["st_value"], heap["st_value"] + heap["st_size"] - 1)
        self.stack = range(symbols["_stack_end"]["st_value"], symbols["_stack_start"]["st_value"])
        self.statics = self.stack.start - symbols["__sdata"]["st_value"] - len(self.heap)


class Lines:
    """One JSON value a line over a Unix socket, as both the firmware and QEMU's monitor speak."""

    def __init__(self, path):
        self.socket = socket.socket(socket.AF_UNIX)
        self.socket.settimeout(PATIENCE)
        self.socket.connect(str(path))
        self.reader = self.socket.makefile("rb")

    def send(self, message):
        line = message if isinstance(message, bytes) else json.dumps(message, separators=(",", ":")).encode()
        self.socket.sendall(line + b"\n")

    def receive(self):
        line = self.reader.readline()
        assert line, "the firmware panicked, or its heap is full"
        return json.loads(line)

    def ask(self, message):
        self.send(message)
        return self.receive()

    def close(self):
        self.reader.close()
        self.socket.close()


class Board:
    """The serial port is a Unix socket, or with `over_tcp` a port on loopback."""

    def __init__(self, firmware, folder, over_tcp=False):
        self.image = Image(firmware)
        self.port, self.dump = Path(folder, "serial"), Path(folder, "dump")
        monitor = Path(folder, "monitor")
        # QEMU inherits sockets that listen already, so nobody has to wait for it.
        address, family = (("127.0.0.1", 0), socket.AF_INET) if over_tcp else (str(self.port), socket.AF_UNIX)
        with socket.create_server(address, family=family) as serial:
            self.address = serial.getsockname()
            with socket.create_server(str(monitor), family=socket.AF_UNIX) as qmp:
                nodelay = ",nodelay=on" if over_tcp else ""
                command = ["qemu-system-arm", "-machine", "lm3s6965evb", "-display", "none", "-nic", "none"]
                command += ["-chardev", f"socket,id=serial,fd={serial.fileno()},server=on,wait=off,mux=on{nodelay}"]
                command += ["-chardev", f"socket,id=qmp,fd={qmp.fileno()},server=on,wait=off"]
                # `mux` buffers the input, which is faster. No byte may be its escape character.
                command += ["-echr", "256", "-serial", "chardev:serial", "-mon", "qmp,mode=control"]
                # The firmware restarts on a panic, which must not go unseen.
                command += ["-no-reboot", "-kernel", firmware]
                self.qemu = subprocess.Popen(command, pass_fds=[serial.fileno(), qmp.fileno()])
        self.monitor = Lines(monitor)
        self.monitor.receive()
        self.command("qmp_capabilities")

    def close(self):
        self.monitor.close()
        self.qemu.kill()
        self.qemu.wait()

    def connect(self):
        """Takes the serial port, which has room for one client at a time."""
        port = Lines(self.port)
        synchronize(port.socket, port.reader)
        return contextlib.closing(port)

    def peak_heap(self):
        """The heap starts as zeros and is filled from below, so this counts the gaps between blocks too."""
        return len(self.read(self.image.heap).rstrip(b"\0"))

    def peak_stack(self):
        return len(self.read(self.image.stack).lstrip(STACK_PAINT))

    def read(self, addresses):
        self.command("pmemsave", val=addresses.start, size=len(addresses), filename=str(self.dump))
        return self.dump.read_bytes()

    def command(self, name, **arguments):
        reply = self.monitor.ask({"execute": name, "arguments": arguments})
        assert "return" in reply, reply
