"""Plays the person for `login-client`, and judges what each login, refresh and logout leaves behind."""

import html
import json
import pathlib
import re
import subprocess
import sys
import urllib.parse
import urllib.request

CLIENT, SCRATCH, FASTMCP, BEHIND_PROVIDER, WITH_DPOP = sys.argv[1:]


def browse(url: str, user_code: str = "") -> None:
    """Opens a page, and submits the form of each page until one has none."""
    browser = urllib.request.build_opener(urllib.request.ProxyHandler({}), urllib.request.HTTPCookieProcessor())
    typed, data = {"login": "ada", "password": "any", "user_code": user_code}, None
    for _ in range(8):
        with browser.open(url, data, timeout=30) as response:
            form = re.search(r'(?s)<form[^>]*action="([^"]*)"(.*?)</form>', response.read().decode())
            if not form:
                return
            url = urllib.parse.urljoin(response.url, html.unescape(form[1]))
        inputs = [dict(re.findall(r'(\w+)="([^"]*)"', tag)) for tag in re.findall(r"<input[^>]*>", form[2])]
        data = urllib.parse.urlencode({it["name"]: it.get("value") or typed[it["name"]] for it in inputs}).encode()
    raise AssertionError("the forms do not end")


def check(driver: str, label: str, url: str, flow: str) -> None:
    store = pathlib.Path(SCRATCH, f"{driver}-{label}-{flow}.json")
    grants = "dpop_grants" if url == WITH_DPOP else "grants"

    def expect(words: str, *arguments: str) -> None:
        """Runs the client, whose last line must match."""
        command, last = ["timeout", "90", CLIENT, driver, url, str(store), *arguments], ""
        with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as client:
            assert client.stdout
            for last in client.stdout:
                if last.startswith("open "):
                    browse(*last.split()[1:])
        assert re.fullmatch(words, last.strip()), f"{driver}, {label}, {arguments}: {last}"

    def grant() -> dict:
        return json.loads(store.read_text())[grants][0]

    def keep(held: dict) -> None:
        store.write_text(json.dumps({"version": 1, "grants": []} | {grants: [held]}))

    expect("notes:read", flow, "notes:read")
    expect("notes:read notes:write", flow, "notes:write")

    for _ in range(2):
        old = grant()
        keep(old | {"renew_at_ms": 1})
        expect("notes:read notes:write", "stored")
        assert all(grant()[token] != old[token] for token in ("access_token", "refresh_token")), "no rotation"

    copy = grant()
    expect("revoked", "logout")
    expect("no login", "logout")
    # The server refuses the copy's access token, and then the issuer its refresh token.
    keep(copy)
    expect(".*could not be renewed.*invalid_grant.*", "stored")
    print(f"ok   {driver} client, {label}, {flow}: login, more scopes, refresh rotation, revocation")


for name in ("blocking", "tokio"):
    check(name, "FastMCP", FASTMCP, "browser")
    check(name, "oidc-provider", BEHIND_PROVIDER, "browser")
    check(name, "oidc-provider", BEHIND_PROVIDER, "device")
    check(name, "oidc-provider with DPoP", WITH_DPOP, "browser")
    check(name, "oidc-provider with DPoP", WITH_DPOP, "device")
