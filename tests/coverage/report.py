"""Reads LCOV with demangled names. Prints each crate's share of lines run, and fails for public functions that never ran."""

import re
import sys
from collections import Counter
from pathlib import Path

PUBLIC = re.compile(r"\s*pub (const |async )*fn (\w+|\$\w+)")


def plain(name: str) -> str:
    """A function's type and name, the same for all its instances."""
    name = re.sub(r"::<.*>$", "", name.replace("->", ""))
    owner, _, function = name.rpartition("::")
    return f"{owner.lstrip('<').split('<')[0].rstrip('>').rpartition('::')[2]}::{function}"


def main() -> None:
    lines: Counter[str] = Counter()
    lines_run: Counter[str] = Counter()
    calls: Counter[tuple[Path, int, str]] = Counter()
    for record in sys.stdin.read().split("end_of_record")[:-1]:
        file = Path(re.findall(r"^SF:(.*)", record, re.M)[0]).relative_to(Path.cwd())
        counts = [int(count) for count in re.findall(r"^DA:\d+,(\d+)", record, re.M)]
        for crate in (file.parts[0], "all"):
            lines[crate] += len(counts)
            lines_run[crate] += sum(count > 0 for count in counts)

        source, is_library = file.read_text().splitlines(), Path(file.parts[0], "src/lib.rs").exists()
        starts = {name: int(line) for line, name in re.findall(r"^FN:(\d+),(.*)", record, re.M)}
        for count, name in re.findall(r"^FNDA:(\d+),(.*)", record, re.M):
            declared = PUBLIC.match(source[starts[name] - 1])
            if declared and is_library and "{closure" not in plain(name):
                # One line of a macro declares many functions.
                shown = plain(name) if declared[2].startswith("$") else declared[2]
                calls[file, starts[name], shown] += int(count)

    for crate in sorted(lines, key=lambda crate: (crate == "all", crate)):
        print(f"{crate:24} {lines_run[crate] / lines[crate]:6.1%} of {lines[crate]:6} lines")
    unused = [f"{file}:{line} {name}" for (file, line, name), count in sorted(calls.items()) if count == 0]
    if unused or not calls:
        sys.exit(f"No test calls {len(unused)} of {len(calls)} public functions:\n" + "\n".join(unused))
    print(f"The tests call all {len(calls)} public functions.")


if __name__ == "__main__":
    main()
