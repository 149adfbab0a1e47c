"""Puts a suite's tables and plot into the manual, or into a report beside the results.

A suite is a module with `details`, which gives paragraphs of Markdown. One with peers also has `headline`, and one with a
plot `svg` and `PLOT_CAPTION`.
"""

from pathlib import Path
from types import ModuleType

import tables
from trials import Results


def plot_name(name: str) -> str:
    return f"bench-{name}.svg"


def headline(name: str, suite: ModuleType, results: Results) -> list[str]:
    plot = [f"![{suite.PLOT_CAPTION}]({plot_name(name)})"] if hasattr(suite, "svg") else []
    return [tables.provenance(results), *(suite.headline(results) if hasattr(suite, "headline") else []), *plot]


def cut_up(document: Path, name: str) -> tuple[str, str, str]:
    """The document's text up to the suite's first mark, between the two, and from the second."""
    begin, end = f"<!-- begin bench-{name} -->", f"<!-- end bench-{name} -->"
    before, _, rest = document.read_text(encoding="utf-8").partition(begin)
    inside, found, after = rest.partition(end)
    if not found:
        raise ValueError(f"{document} lacks the lines {begin} and {end}")
    return before + begin, inside, end + after


def filled(document: Path, name: str, parts: list[str]) -> str:
    before, _, after = cut_up(document, name)
    return "\n\n".join([before, *parts, after])


def still_current(old: str, new_parts: list[str]) -> list[str]:
    """The old paragraphs under the headings that the new ones lack, each run of them after its own provenance."""
    kept: list[str] = []
    provenance, keeps = "", False
    for paragraph in old.strip().split("\n\n"):
        if paragraph.startswith(tables.PROVENANCE):
            provenance, keeps = paragraph, False
        elif paragraph.startswith("#"):
            keeps = paragraph not in new_parts
        if keeps:
            kept += [provenance, paragraph] if provenance else [paragraph]
            provenance = ""
    return kept


def plot_file(name: str, suite: ModuleType, results: Results, folder: Path) -> dict[Path, str]:
    text = suite.svg(results) if hasattr(suite, "svg") else ""
    return {folder / plot_name(name): text} if text else {}


def manual(name: str, suite: ModuleType, results: Results, tree: Path) -> dict[Path, str]:
    """The new text of each file in the source tree that shows this suite. Its own page keeps the scenes not run."""
    summary, scenes = tree / "docs/benchmarks.md", tree / "tests/bench" / name / "results.md"
    top, details = headline(name, suite, results), [tables.provenance(results), *suite.details(results)]
    return {
        **({summary: filled(summary, name, top)} if hasattr(suite, "headline") else {}),
        scenes: filled(scenes, name, details + still_current(cut_up(scenes, name)[1], top + details)),
        **plot_file(name, suite, results, summary.parent),
    }


def report(name: str, suite: ModuleType, results: Results) -> str:
    return "\n\n".join([*headline(name, suite, results), *suite.details(results)]) + "\n"
