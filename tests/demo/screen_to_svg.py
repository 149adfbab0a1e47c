"""Draws a screen from `tmux capture-pane -e` as an SVG picture."""

import html
import re
import sys

CELL_WIDTH, CELL_HEIGHT, MARGIN, COLUMNS = 9, 19, 10, 80
PAPER, INK, FAINT = "#14171c", "#dde1e6", "#8a929c"
COLOURS = {31: "#f2766b", 33: "#e8c060", 36: "#62c4de"}
BOLD, DIM, REVERSE = 1, 2, 7


def apply_codes(style: set[int], codes: str) -> None:
    for code in (int(word or 0) for word in codes.split(";")):
        if code == 0:
            style.clear()
        elif 30 <= code <= 39:
            style.difference_update(COLOURS)
        style.add(code)


def draw_run(text: str, row: int, column: int, style: set[int]) -> str:
    x, y = MARGIN + column * CELL_WIDTH, MARGIN + row * CELL_HEIGHT
    ink = next((COLOURS[code] for code in style if code in COLOURS), FAINT if DIM in style else INK)
    shapes = ""
    if REVERSE in style:
        shapes = f'<rect x="{x}" y="{y}" width="{len(text) * CELL_WIDTH}" height="{CELL_HEIGHT}" fill="{ink}"/>'
        ink = PAPER
    weight = ' font-weight="bold"' if BOLD in style else ""
    # Word by word, so that the columns hold whatever the font's width.
    for word in re.finditer(r"\S+", text):
        shapes += (f'<text x="{x + word.start() * CELL_WIDTH}" y="{y + 14}" textLength="{len(word[0]) * CELL_WIDTH}" '
                   f'fill="{ink}"{weight}>{html.escape(word[0])}</text>')
    return shapes


def main() -> None:
    lines = sys.stdin.read().splitlines()
    print(f'<svg xmlns="http://www.w3.org/2000/svg" width="{COLUMNS * CELL_WIDTH + 2 * MARGIN}" '
          f'height="{len(lines) * CELL_HEIGHT + 2 * MARGIN}" font-family="DejaVu Sans Mono, monospace" font-size="15">')
    print(f'<rect width="100%" height="100%" rx="6" fill="{PAPER}"/>')
    style: set[int] = set()
    for row, line in enumerate(lines):
        column, shapes = 0, ""
        for index, part in enumerate(re.split(r"\x1b\[([0-9;]*)m", line)):
            if index % 2:
                apply_codes(style, part)
            else:
                shapes += draw_run(part, row, column, style) if part else ""
                column += len(part)
        print(shapes)
    print("</svg>")


main()
