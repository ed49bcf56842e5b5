"""Results as a table and as a chart, and their place in the manual."""

import html
import math
import os
import re
from importlib.metadata import version

from harness import ROOT
from rig import Goal, Result

PAGE = ROOT / "docs/performance.md"
CHART = ROOT / "docs/performance.svg"
TABLE_IN_PAGE = re.compile(r"(?s)(<!-- bench/run --write -->\n).*?(<!-- end -->)")
COLUMNS = ["Benchmark", "deltad", "Against", "Ratio", "Target", "Floor", "Times the floor"]

LABEL_WIDTH, DECADE_WIDTH, DECADES = 470, 110, 4
ROW_HEIGHT, BAR_HEIGHT, MARGIN = 28, 10, 50
COLOURS = {"deltad": "#1f6feb", "its peer": "#9aa4b0"}


def _number(value: float) -> str:
    return f"{value:,.{2 if value < 10 else 1 if value < 100 else 0}f}"


def _target(result: Result) -> str:
    if result.target is None:
        return "Not judged"
    if result.peer is None:
        target = f"Below {result.target:g} {result.unit}"
    else:
        target = f"At {'most' if result.goal is Goal.NEAR else 'least'} {result.target:g}"
    return target if result.met else f"{target}: **missed**"


def _row(result: Result) -> list[str]:
    against = floor = ["", ""]
    if result.peer is not None:
        ratio = _number(result.ratio) + ("x faster" if result.goal is Goal.SHORTER else "")
        against = [f"{_number(result.peer)} {result.unit}", ratio]
    if result.floor:
        text = f"{_number(result.floor.value)} {result.unit}: {result.floor.what}"
        floor = [text, _number(result.times_floor(result.deltad))]
    own = f"{_number(result.deltad)} {result.unit}"
    return [result.name, own, *against, _target(result), *floor]


def table(results: list[Result]) -> str:
    rows = [COLUMNS, ["---"] * len(COLUMNS), *map(_row, results)]
    heading = f"{len(os.sched_getaffinity(0))} CPUs, delta-rs {version('deltalake')}.\n\n"
    return heading + "".join(f"| {' | '.join(cells)} |\n" for cells in rows)


def _text(x: float, y: float, text: str, anchor: str = "start", colour: str = "#222") -> str:
    place = f'x="{x:.0f}" y="{y:.0f}" text-anchor="{anchor}" fill="{colour}"'
    return f"<text {place}>{html.escape(text)}</text>"


def _bars(result: Result, top: int) -> list[str]:
    shapes = [_text(LABEL_WIDTH - 8, top + BAR_HEIGHT + 4, result.name, "end")]
    peer = None if result.goal is Goal.NEAR else result.peer
    for y, value, colour in zip(
        (top, top + BAR_HEIGHT + 1), (result.deltad, peer), COLOURS.values(), strict=True
    ):
        if value is not None:
            times = result.times_floor(value)
            width = 1 + DECADE_WIDTH * min(max(math.log10(times), 0), DECADES)
            size = f'width="{width:.0f}" height="{BAR_HEIGHT}"'
            shapes.append(f'<rect x="{LABEL_WIDTH}" y="{y}" {size} fill="{colour}"/>')
            shapes.append(_text(LABEL_WIDTH + width + 4, y + BAR_HEIGHT - 1, _number(times)))
    return shapes


def chart(results: list[Result]) -> str:
    """Each figure that has a floor, as a multiple of it. The furthest comes first."""
    shown = sorted((r for r in results if r.floor), key=lambda r: -r.times_floor(r.deltad))
    width = LABEL_WIDTH + DECADES * DECADE_WIDTH + MARGIN
    bottom = MARGIN + len(shown) * ROW_HEIGHT
    shapes = [
        '<rect width="100%" height="100%" fill="white"/>',
        _text(LABEL_WIDTH - 8, 20, "Times the floor, on a log scale. Shorter is better:", "end"),
        *(
            _text(LABEL_WIDTH + 70 * index, 20, f"■ {name}", colour=colour)
            for index, (name, colour) in enumerate(COLOURS.items())
        ),
    ]
    for decade in range(DECADES + 1):
        x = LABEL_WIDTH + decade * DECADE_WIDTH
        shapes.append(f'<path d="M{x} {MARGIN - 6}V{bottom}" stroke="#ddd"/>')
        shapes.append(_text(x, MARGIN - 10, f"{10**decade:,}", "middle"))
    for index, result in enumerate(shown):
        shapes += _bars(result, MARGIN + index * ROW_HEIGHT)
    frame = f'viewBox="0 0 {width} {bottom + 10}" font-family="sans-serif" font-size="11"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {frame}>', *shapes, "</svg>\n"])


def write_manual(results: list[Result]) -> None:
    text = TABLE_IN_PAGE.sub(lambda found: found[1] + table(results) + found[2], PAGE.read_text())
    PAGE.write_text(text)
    CHART.write_text(chart(results))
