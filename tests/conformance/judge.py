#!/usr/bin/env python3
"""Judges one run of the official conformance suite from its checks.json files.

The suite's exit status ignores warnings and crashed programs, so it is not used. A scenario passes
when it has at least one SUCCESS and no FAILURE or WARNING. One that left no result fails.
"""

import argparse
import json
import re
import sys
from pathlib import Path


def scenarios(requirements: Path, side: str) -> tuple[list[str], list[str]]:
    """The required and the unscored scenarios that a requirements file lists for one side."""
    text = requirements.read_text()
    section = re.search(rf"^{side}:\n((?:  .*\n)+)", text, re.MULTILINE)
    required = re.findall(r"^  - (\S+)", section.group(1), re.MULTILINE) if section else []
    unscored = re.findall(rf"^  - scenario: (\S+)\n    leg: {side}$", text, re.MULTILINE)
    return required, unscored


def results(directory: Path, side: str) -> dict[str, list[dict[str, str]]]:
    """The checks of each scenario, by its name. A result's folder is [server-]NAME-TIMESTAMP."""
    found = {}
    for path in sorted(directory.rglob("checks.json")):
        name = re.sub(r"-\d{4}-\d\d-\d\dT[\d-]+Z$", "", path.parent.relative_to(directory).as_posix())
        found[name.removeprefix("server-") if side == "server" else name] = json.loads(path.read_text())
    return found


def faults(checks: list[dict[str, str]]) -> list[str]:
    """Why a scenario does not pass; empty if it does."""
    found = [
        f"{check['status']} {check['id']}: {check.get('errorMessage') or check.get('description')}"
        for check in checks
        if check["status"] in ("FAILURE", "WARNING")
    ]
    if not found and not any(check["status"] == "SUCCESS" for check in checks):
        found.append("no check succeeded")
    return found


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("side", choices=["server", "client"])
    parser.add_argument("requirements", type=Path, help="the suite's requirements/REVISION.yaml")
    parser.add_argument("results", type=Path, help="the folder given to the suite as -o")
    parser.add_argument("--label", default="", help="names the run in the summary")
    parser.add_argument("--unsupported", metavar="REGEX", help="unscored scenarios of extensions that we lack")
    arguments = parser.parse_args()

    required, unscored = scenarios(arguments.requirements, arguments.side)
    if not required:
        sys.exit(f"{arguments.requirements} lists no {arguments.side} scenario")
    if arguments.unsupported:
        unscored = [name for name in unscored if not re.fullmatch(arguments.unsupported, name)]

    found = results(arguments.results, arguments.side)
    failed = set()
    for name in required + unscored:
        for fault in faults(found.get(name, [])):
            failed.add(name)
            print(f"  {name}: {fault}")

    def tally(names: list[str]) -> str:
        return f"{len(set(names) - failed)}/{len(names)}"

    print(f"{arguments.label}: {tally(required)} required, {tally(unscored)} unscored")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
