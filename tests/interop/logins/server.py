"""A FastMCP server that is its own authorization server, or else takes the tokens of --issuer."""

import argparse

from fastmcp import FastMCP
from fastmcp.server.auth import AuthProvider, RemoteAuthProvider
from fastmcp.server.auth.auth import ClientRegistrationOptions, RevocationOptions
from fastmcp.server.auth.providers.in_memory import InMemoryOAuthProvider
from fastmcp.server.auth.providers.introspection import IntrospectionTokenVerifier
from fastmcp.server.dependencies import get_access_token


def authorization(origin: str, issuer: str | None) -> AuthProvider:
    if issuer is None:
        return InMemoryOAuthProvider(
            base_url=origin,
            client_registration_options=ClientRegistrationOptions(enabled=True, valid_scopes=["notes:read", "notes:write"]),
            revocation_options=RevocationOptions(enabled=True),
            required_scopes=["notes:read"],
        )
    verifier = IntrospectionTokenVerifier(
        introspection_url=f"{issuer}/token/introspection",
        client_id="notes",
        client_secret="notes-secret",
        required_scopes=["notes:read"],
    )
    return RemoteAuthProvider(token_verifier=verifier, authorization_servers=[issuer], base_url=origin)


def whoami() -> str:
    """Gives the caller's scopes."""
    return " ".join(sorted(get_access_token().scopes))


parser = argparse.ArgumentParser()
parser.add_argument("--issuer")
parser.add_argument("port", type=int)
arguments = parser.parse_args()
server = FastMCP("notes", auth=authorization(f"http://127.0.0.1:{arguments.port}", arguments.issuer), tools=[whoami])
# The banner would look for a newer release.
server.run("http", host="127.0.0.1", port=arguments.port, show_banner=False)
