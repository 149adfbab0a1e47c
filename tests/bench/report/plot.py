"""Small line charts of a percentage over time, in one SVG."""

import math
from collections.abc import Sequence
from html import escape
from typing import NamedTuple

COLUMNS = 3
PANEL_WIDTH, PANEL_HEIGHT = 330, 230
LEFT, RIGHT, TOP, BOTTOM = 46, 16, 32, 40
LEGEND_HEIGHT = 64


class Style(NamedTuple):
    label: str
    colour: str
    dashes: str = "none"


class Panel(NamedTuple):
    title: str
    lines: Sequence[tuple[Style, Sequence[tuple[float, float]]]]
    mark: float | None  # a moment to draw a vertical line at


def text(x: float, y: float, words: str, anchor: str = "start", weight: str = "normal") -> str:
    return (
        f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}" font-weight="{weight}">{escape(words)}</text>'
    )


def polyline(points: Sequence[tuple[float, float]], style: Style, width: float = 2) -> str:
    path = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
    return (
        f'<polyline points="{path}" fill="none" stroke="{style.colour}" stroke-width="{width}" '
        f'stroke-dasharray="{style.dashes}" stroke-linejoin="round"/>'
    )


def draw_panel(panel: Panel, goal_pct: int) -> list[str]:
    longest = max((seconds for _, points in panel.lines for seconds, _ in points), default=1)
    step = next((step for step in (5, 10, 20, 60) if longest <= 7 * step), 60 * math.ceil(longest / 420))

    def at(seconds: float, pct: float) -> tuple[float, float]:
        return (
            LEFT + seconds / longest * (PANEL_WIDTH - LEFT - RIGHT),
            TOP + (1 - pct / 100) * (PANEL_HEIGHT - TOP - BOTTOM),
        )

    grid, guide = Style("", "#e2e2e2"), Style("", "#999999", "2 3")
    parts = [text(LEFT, TOP - 12, panel.title, weight="bold")]
    for pct in range(0, 101, 25):
        parts.append(polyline([at(0, pct), at(longest, pct)], grid, 1))
        parts.append(text(LEFT - 6, at(0, pct)[1] + 4, f"{pct}%", "end"))
    for seconds in range(0, int(longest) + 1, step):
        parts.append(text(at(seconds, 0)[0], at(seconds, 0)[1] + 16, f"{seconds} s", "middle"))
    parts.append(polyline([at(0, goal_pct), at(longest, goal_pct)], guide, 1))
    if panel.mark is not None:
        parts.append(polyline([at(panel.mark, 0), at(panel.mark, 100)], guide, 1))
    return parts + [polyline([at(*point) for point in points], style) for style, points in panel.lines]


def draw(title: str, panels: Sequence[Panel], goal_pct: int) -> str:
    width = COLUMNS * PANEL_WIDTH
    height = LEGEND_HEIGHT + math.ceil(len(panels) / COLUMNS) * PANEL_HEIGHT
    parts = [
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{width}" height="{height}" '
        f'viewBox="0 0 {width} {height}" font-family="sans-serif" font-size="11" fill="#222222">',
        f"<title>{escape(title)}</title>",
        f'<rect width="{width}" height="{height}" fill="white"/>',
        text(LEFT, 24, title, weight="bold"),
    ]
    x = float(LEFT)
    for style in dict.fromkeys(style for panel in panels for style, _ in panel.lines):
        parts += [polyline([(x, 46), (x + 26, 46)], style), text(x + 32, 50, style.label)]
        x += 56 + 6.5 * len(style.label)
    for i, panel in enumerate(panels):
        row, column = divmod(i, COLUMNS)
        parts.append(
            f'<g transform="translate({column * PANEL_WIDTH},{LEGEND_HEIGHT + row * PANEL_HEIGHT})">'
        )
        parts += [*draw_panel(panel, goal_pct), "</g>"]
    return "\n".join([*parts, "</svg>\n"])
