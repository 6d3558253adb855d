"""An echo server on whichever Python SDK is installed. Arguments: the transport, and a port."""

import sys

try:
    from mcp.server.fastmcp import FastMCP as Server  # type: ignore
except ImportError:
    from mcp.server.mcpserver import MCPServer as Server  # type: ignore

transport, port = sys.argv[1], int(sys.argv[2])
address = {"host": "127.0.0.1", "port": port}
is_first_major = Server.__name__ == "FastMCP"
server = Server("echo", **(address if is_first_major else {}))


@server.tool()
def echo(message: str) -> str:
    """Send the message back."""
    return f"Echo: {message}"


server.run(transport, **({} if is_first_major or transport == "stdio" else address))
