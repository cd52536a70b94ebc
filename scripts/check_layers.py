"""Fails if a folder includes a header from one that it may not use."""

import re
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
INCLUDE_ROOTS = ["src", "include", "backends", "cli"]

# What each folder uses directly. It may also use whatever those use.
USES: dict[str, list[str]] = {
    "src/base": [],
    "src/crypto": ["src/base"],
    "include": ["src/crypto"],
    "src/store": ["src/crypto"],
    "src/object": ["include"],
    "src/mechanism": ["src/object"],
    "src/token": ["src/mechanism", "src/store"],
    "backends/hedged": ["include"],
    "backends/tpm": ["backends/hedged"],
    "backends/threshold/protocol": ["include"],
    "backends/threshold/wire": ["backends/threshold/protocol"],
    "backends/threshold/client": ["backends/threshold/wire"],
    "backends/threshold/node": ["backends/threshold/wire", "backends/hedged", "src/store"],
    "backends/remote": ["backends/threshold/client", "backends/hedged"],
    "backends": ["backends/tpm", "backends/remote"],
    "src/cryptoki": ["src/token", "backends"],
    "cli": ["src/token", "backends", "backends/threshold/node"],
}


def layer_of(path: Path) -> str:
    relative = path.relative_to(ROOT)
    return next(str(folder) for folder in relative.parents if str(folder) in USES)


def reachable(layer: str) -> set[str]:
    return {layer}.union(*(reachable(used) for used in USES[layer]))


def violations(source: Path) -> list[str]:
    found = []
    for name in re.findall(r'^#include "(.+)"', source.read_text(), re.MULTILINE):
        for header in (ROOT / root / name for root in INCLUDE_ROOTS):
            if header.exists() and layer_of(header.resolve()) not in reachable(layer_of(source)):
                found.append(f"{source.relative_to(ROOT)} may not include {name}")
    return found


def main() -> int:
    sources = [path for root in INCLUDE_ROOTS for path in (ROOT / root).rglob("*.[ch]pp")]
    problems = [problem for source in sorted(sources) for problem in violations(source)]
    for problem in problems:
        print(problem, file=sys.stderr)
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main())
