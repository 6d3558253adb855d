#!/usr/bin/env python3
"""Runs the official conformance suite on a server or a client, and judges the checks.json files that it leaves.

The suite's own verdict is not used: it ignores warnings and crashed programs, and passes a scenario that it skipped.
Here a scenario passes when each check that checks.txt names for it has succeeded, no other has failed, warned or
only been skipped, and a client has ended by itself and without a panic.
"""

import argparse
import json
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

# What the suite lists in place of revisions for a scenario of an extension.
EXTENSION = "extension"
# The two words in checks.txt that are no checks.
MAY_FAIL, ALWAYS_SKIPPED = "(may-fail)", "(always-skipped)"


@dataclass
class Suite:
    folder: Path
    side: str
    # The URL of the server, or the client's command.
    subject: str
    results: Path

    def command(self, *arguments: str) -> list[str]:
        return ["node", str(self.folder / "dist/index.js"), *arguments]

    def listed(self) -> dict[str, list[str]]:
        """The revisions of each scenario."""
        text = subprocess.run(self.command("list"), check=True, capture_output=True, text=True).stdout
        section = text.partition(f"{self.side.title()} scenarios (")[2].partition("\n\n")[0]
        return {name: revisions.split(",") for name, revisions in re.findall(r"^  - (\S+) \[(.*)\]$", section, re.M)}

    def requirements(self) -> dict[str, list[str]]:
        """The scenarios in the requirements file of each revision that has one, scored or not."""
        found = {}
        for path in sorted(self.folder.glob("requirements/*.yaml")):
            text = path.read_text()
            scored = re.findall(rf"^{self.side}:\n((?:  .*\n)+)", text, re.M)[0]
            unscored = re.findall(rf"^  - scenario: (\S+)\n    leg: {self.side}$", text, re.M)
            found[path.stem] = re.findall(r"^  - (\S+)", scored, re.M) + unscored
        return found

    def run(self, revision: str, *selection: str) -> None:
        folder = self.results / revision
        folder.mkdir(parents=True, exist_ok=True)
        client = f"{Path(__file__).with_name('client')} {self.subject}"
        subject = ["--url", self.subject] if self.side == "server" else ["--command", client]
        with (folder / "log").open("a") as log:
            command = self.command(self.side, *subject, "-o", str(folder), *selection)
            subprocess.run(command, stdout=log, stderr=log, timeout=900, check=False)

    def result(self, revision: str, scenario: str) -> Path | None:
        """The folder of a scenario that has run."""
        name = f"server-{scenario}" if self.side == "server" else scenario
        found = (self.results / revision).glob(f"{name}-????-??-??T*Z/checks.json")
        return next((path.parent for path in found), None)


def run_all(suite: Suite, only_requirements: bool) -> dict[str, list[str]]:
    """Runs the scenarios in as few processes as the suite allows, and gives those that were due in each revision."""
    due = suite.requirements()
    for revision in due:
        suite.run(revision, "--requirements", revision)
    if only_requirements:
        return due

    required = {scenario for scenarios in due.values() for scenario in scenarios}
    rest: dict[str, list[str]] = {}
    for scenario, revisions in suite.listed().items():
        for revision in revisions:
            if scenario not in (required if revision == EXTENSION else due.get(revision, [])):
                rest.setdefault(revision, []).append(scenario)
    for revision, scenarios in rest.items():
        version = [] if revision == EXTENSION else ["--spec-version", revision]
        if version and revision not in due:
            suite.run(revision, "--suite", "all", *version)
        else:
            for scenario in scenarios:
                suite.run(revision, "--scenario", scenario, *version)
        due.setdefault(revision, []).extend(scenarios)
    return due


def expectations(side: str) -> dict[str, list[str]]:
    """What checks.txt says of each scenario. A line that is indented goes on with the one before."""
    text = Path(__file__).with_name("checks.txt").read_text().replace("\n ", " ")
    return {name: words.split() for name, words in re.findall(rf"^{side} (\S+): (.*)$", text, re.M)}


def client_faults(result: Path, may_fail: bool) -> list[str]:
    """What is wrong with the way that the client ended."""
    status = re.findall(r"^status (\d+)$", (result / "stdout.txt").read_text(), re.M)
    stderr = (result / "stderr.txt").read_text()
    if (status == ["0"] or (may_fail and status == ["1"])) and "panicked" not in stderr:
        return []
    return [f"the client ended with the status {' '.join(status) or 'unknown'}: {stderr.strip()}"]


def faults(side: str, result: Path | None, revision: str, expected: list[str]) -> list[str]:
    """Why a scenario does not pass; empty if it does."""
    if result is None:
        return ["it left no result"]
    if not expected:
        return ["checks.txt names no check for it"]
    checks = json.loads((result / "checks.json").read_text())

    def having(status: str) -> set[str]:
        return {check["id"] for check in checks if check["status"] == status}

    found = [
        f"{check['status']} {check['id']}: {check.get('errorMessage') or check.get('description')}"
        for check in checks
        if check["status"] in ("FAILURE", "WARNING")
    ]
    if ALWAYS_SKIPPED in expected:
        return found + ([] if having("SKIPPED") else ["the suite no longer skips it"])
    own = {name for name, _, since in (word.partition("@") for word in expected) if since <= revision} - {MAY_FAIL}
    missing = (own | having("SKIPPED")) - having("SUCCESS")
    if missing:
        found.append(f"these did not succeed: {' '.join(sorted(missing))}")
    return found + (client_faults(result, MAY_FAIL in expected) if side == "client" else [])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("suite", type=Path, help="the suite's package")
    parser.add_argument("side", choices=["server", "client"])
    parser.add_argument("subject", help="the server's URL, or the client's command")
    parser.add_argument("results", type=Path, help="a folder to replace, whose name labels the run")
    parser.add_argument("--requirements", action="store_true", help="run only what the requirements files list")
    parser.add_argument("--without", metavar="SCENARIO", help="do not judge this one, which does not apply")
    arguments = parser.parse_args()

    suite = Suite(arguments.suite, arguments.side, arguments.subject, arguments.results)
    shutil.rmtree(suite.results, ignore_errors=True)
    due, expected = run_all(suite, arguments.requirements), expectations(suite.side)
    ran = {scenario for scenarios in due.values() for scenario in scenarios}
    if not ran or not (arguments.requirements or ran >= expected.keys()):
        sys.exit(f"the suite does not list these scenarios: {' '.join(sorted(expected.keys() - ran))}")

    status = 0
    for revision, scenarios in sorted(due.items()):
        scenarios = [name for name in scenarios if name != arguments.without]
        failed = set()
        for name in scenarios:
            for fault in faults(suite.side, suite.result(revision, name), revision, expected.get(name, [])):
                failed.add(name)
                print(f"  {name}: {fault}")
        skipped = {name for name in scenarios if ALWAYS_SKIPPED in expected.get(name, [])} - failed
        counted = len(scenarios) - len(skipped)
        note = f", and the suite skips {' '.join(sorted(skipped))}" if skipped else ""
        print(f"{suite.results.name}, {revision}: {counted - len(failed)}/{counted}{note}")
        status |= bool(failed)
    return status


if __name__ == "__main__":
    sys.exit(main())
