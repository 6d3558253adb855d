"""Fails if modules of a crate import each other in a circle.

Modules are compared with their siblings, and a folder counts with all that is in it. A module and its own children may use
each other, as that is how a type's methods are spread over files. A name counts for the module that defines it, whichever
module re-exports it.
"""

import graphlib
import re
import sys
from collections import defaultdict
from collections.abc import Iterator
from pathlib import Path

Module = tuple[str, ...]

USE = re.compile(r"\buse ([^;]+);")
WRITTEN_OUT = re.compile(r"\b(?:crate|super)(?:::\w+)+")
COMMENT_OR_TEXT = re.compile(r'//.*|r#"(?s:.*?)"#|\'"\'|"(?:\\(?s:.)|[^"\\])*"')


def imports(tree: str, prefix: Module = ()) -> Iterator[tuple[str, Module]]:
    """Each name that a `use` brings in, with its path."""
    head, _, rest = tree.partition("{")
    written, _, alias = head.partition(" as ")
    path = prefix + tuple(part for part in written.strip().split("::") if part and part != "self")
    if not rest:
        yield alias.strip() or path[-1], path
        return
    depth, start = 0, 0
    for index, character in enumerate(rest):
        depth += {"{": 1, "}": -1}.get(character, 0)
        if depth < 0 or (depth == 0 and character == ","):
            if rest[start:index].strip():
                yield from imports(rest[start:index], path)
            start = index + 1


class Crate:
    def __init__(self, folder: Path) -> None:
        self.names: dict[Module, dict[str, Module]] = {}
        self.paths: dict[Module, list[Module]] = {}
        for file in sorted(folder.rglob("*.rs")):
            module = tuple(p for p in file.relative_to(folder).with_suffix("").parts if p not in ("lib", "main", "mod"))
            code = COMMENT_OR_TEXT.sub("", file.read_text()).partition("#[cfg(test)]\nmod ")[0]
            used = [found for tree in USE.findall(code) for found in imports(tree)]
            written_out = [tuple(path.split("::")) for path in WRITTEN_OUT.findall(USE.sub("", code))]
            self.names[module] = dict(used)
            self.paths[module] = [path for _, path in used] + written_out

    def definer(self, start: Module, path: Module) -> Module | None:
        """The module that defines what `path` names in `start`, or `None` if another crate does."""
        module = start
        for index, part in enumerate(path):
            if part == "crate":
                module = ()
            elif part == "super":
                module = module[:-1]
            elif module + (part,) in self.names:
                module += (part,)
            elif part in self.names[module] and self.names[module][part][0] != part:
                return self.definer(module, self.names[module][part] + path[index + 1 :])
            else:
                return module if index else None
        return module

    def circles(self) -> Iterator[str]:
        uses: dict[Module, dict[Module, str]] = defaultdict(dict)
        for user, paths in self.paths.items():
            for path in paths:
                used = self.definer(user, path) or ()
                if split := next((n + 1 for n, (a, b) in enumerate(zip(user, used)) if a != b), None):
                    uses[user[:split]].setdefault(used[:split], f"{'::'.join(user)} uses {'::'.join(used)} for {path[-1]}")
        while True:
            try:
                graphlib.TopologicalSorter(uses).prepare()
                return
            except graphlib.CycleError as error:
                circle = error.args[1]
                yield "\n".join(f"  {uses[user].pop(used)}" for used, user in zip(circle, circle[1:]))


def main() -> None:
    found = [f"{folder}:\n{circle}" for folder in sys.argv[1:] for circle in Crate(Path(folder)).circles()]
    if found:
        sys.exit("These modules import each other in a circle.\n" + "\n".join(found))


if __name__ == "__main__":
    main()
