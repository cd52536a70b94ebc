"""Prints the benchmark's rows as a Markdown table; with a folder, also draws its charts there."""

import math
import sys
from html import escape
from pathlib import Path
from typing import NamedTuple


class Row(NamedTuple):
    section: str
    work: str
    ours: float | None
    peer: str
    theirs: float | None
    target: float | None

    @property
    def ratio(self) -> float | None:
        return self.ours / self.theirs if self.ours and self.theirs else None


def parse(line: str) -> Row:
    def number(text: str) -> float | None:
        return float(text) if text else None

    section, work, ours, peer, theirs, target = line.rstrip("\n").split("\t")
    return Row(section, work, number(ours), peer, number(theirs), number(target))


def figure(value: float | None) -> str:
    if value is None:
        return ""
    return f"{value:,.0f}" if value >= 100 else f"{value:.3g}"


def verdict(row: Row) -> str:
    if row.ours is None:
        return "FAILED"
    if row.target is None or row.ratio is None:
        return ""
    return f"{row.target:g}" + ("" if row.ratio >= row.target else " MISSED")


def table_line(*cells: str) -> str:
    return "| {:9} | {:36} | {:>10} | {:16} | {:>10} | {:>6} | {:11} |".format(*cells)


def bar_chart(title: str, bars: list[tuple[str, float, str]]) -> str:
    """Each bar is a name, a positive value drawn on a logarithmic scale, and its caption."""
    least = min(value for _, value, _ in bars) / 2
    scale = 360 / math.log(max(value for _, value, _ in bars) / least)
    height = 44 + 22 * len(bars)
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="780" height="{height}"'
        ' font-family="sans-serif" font-size="13">',
        '<rect width="100%" height="100%" fill="white"/>',
        f'<text x="10" y="20" font-weight="bold">{escape(title)}</text>',
    ]
    for index, (name, value, caption) in enumerate(bars):
        top, width = 34 + 22 * index, scale * math.log(value / least)
        parts += [
            f'<text x="230" y="{top + 13}" text-anchor="end">{escape(name)}</text>',
            f'<rect x="240" y="{top}" width="{width:.0f}" height="17" fill="#3b6ea5"/>',
            f'<text x="{246 + width:.0f}" y="{top + 13}">{escape(caption)}</text>',
        ]
    return "\n".join([*parts, "</svg>\n"])


def draw(rows: list[Row], folder: Path) -> None:
    ratios = [
        (row.work, row.ratio, f"{figure(row.ratio)} x")
        for row in rows
        if row.section == "module" and row.peer == "SoftHSM" and row.ratio
    ]
    shapes = [
        (row.work, row.ours, f"{figure(row.ours)}/s; {1000 / row.theirs:.1f} ms alone")
        for row in rows
        if row.section == "shapes" and row.ours and row.theirs
    ]
    for name, title, bars in [
        ("speed.svg", "Speed as a multiple of SoftHSM's (logarithmic scale)", ratios),
        ("shapes.svg", "Threshold signatures a second with 8 threads, and latency", shapes),
    ]:
        if bars:
            (folder / name).write_text(bar_chart(title, bars))


def main() -> int:
    print(table_line("section", "work", "ours /s", "peer", "peer /s", "ratio", "target"))
    print(table_line("---", "---", "--:", "---", "--:", "--:", "---"), flush=True)
    rows = []
    for row in map(parse, sys.stdin):
        rows.append(row)
        figures = (figure(row.ours), row.peer, figure(row.theirs), figure(row.ratio))
        print(table_line(row.section, row.work, *figures, verdict(row)), flush=True)
    for folder in sys.argv[1:]:
        draw(rows, Path(folder))
    return 1 if any(row.ours is None for row in rows) else 0


if __name__ == "__main__":
    sys.exit(main())
