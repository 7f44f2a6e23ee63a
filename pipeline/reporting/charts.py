"""Tables and charts as HTML and SVG. Every string that is passed in is text."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from html import escape

_WIDTH, _HEIGHT, _LEFT, _RIGHT, _TOP, _BOTTOM = 900, 320, 60, 150, 12, 42
_LINE_HEIGHT = 14
_COLOURS = ("#0969da", "#bc4c00", "#1a7f37", "#8250df", "#bf3989", "#0a7b83", "#7d4e00", "#59636e")

Points = Sequence[tuple[float, float]]


@dataclass(frozen=True)
class Span:
    """A value within its interval, drawn on a scale from `least` to `largest`."""

    value: float
    low: float
    high: float
    largest: float
    least: float = 0


@dataclass(frozen=True)
class Marked:
    text: str


Cell = str | Marked | Span


def section(title: str, explanation: str, *parts: str) -> str:
    """`parts` are HTML."""
    return (
        f"<section><h2>{escape(title)}</h2><p>{escape(explanation)}</p>{''.join(parts)}</section>"
    )


def table(headings: Iterable[str], rows: Iterable[Iterable[Cell]]) -> str:
    head = "".join(f"<th>{escape(heading)}</th>" for heading in headings)
    body = "".join(f"<tr>{''.join(f'<td>{_cell(c)}</td>' for c in row)}</tr>" for row in rows)
    return f"<table><tr>{head}</tr>{body}</table>"


def plot(
    series: Mapping[str, Points],
    names: Sequence[str],
    x_label: str,
    y_label: str,
    log_x: bool = False,
) -> str:
    """A line, or a dot, for each series. Its place in `names` gives its colour."""
    xs, ys = zip(*(point for points in series.values() for point in points), strict=True)
    if log_x:
        powers = range(math.floor(math.log10(min(xs))), math.floor(math.log10(max(xs))) + 2)
        x_ticks = [10.0**power for power in powers]
    else:
        x_ticks = _ticks(0, max(xs), least_step=1)
    y_ticks = _ticks(min(ys), max(ys), least_step=0.001)
    across = _scale(x_ticks, _LEFT, _WIDTH - _RIGHT, math.log10 if log_x else float)
    up = _scale(y_ticks, _HEIGHT - _BOTTOM, _TOP, float)

    marks = [_text(across(x), _HEIGHT - _BOTTOM + 16, f"{x:g}", "middle") for x in x_ticks]
    for y in y_ticks:
        marks.append(f'<path d="M{_LEFT} {up(y):.1f}H{_WIDTH - _RIGHT}" stroke="#e6e9ed"/>')
        marks.append(_text(_LEFT - 8, up(y) + 4, f"{y:g}", "end"))
    marks.append(_text((_LEFT + _WIDTH - _RIGHT) / 2, _HEIGHT - 6, x_label, "middle"))

    # Names stand in the margin, in order of height, so that none covers another.
    below = -math.inf
    for name, points in sorted(series.items(), key=lambda each: -each[1][-1][1]):
        colour = _COLOURS[names.index(name) % len(_COLOURS)]
        line = " ".join(f"{across(x):.1f},{up(y):.1f}" for x, y in points)
        x, y = across(points[-1][0]), up(points[-1][1])
        below = max(y, below + _LINE_HEIGHT)
        leader = f"M{x:.1f} {y:.1f}H{_WIDTH - _RIGHT}l10 {below - y:.1f}"
        marks.append(
            f'<g fill="{colour}" stroke="{colour}"><circle cx="{x:.1f}" cy="{y:.1f}" r="4"/>'
            f'<polyline points="{line}" fill="none" stroke-width="2"/>'
            f'<path d="{leader}" fill="none" stroke-dasharray="1 4"/>'
            f"{_text(_WIDTH - _RIGHT + 14, below + 4, name, 'start')}</g>"
        )
    frame = f'viewBox="0 0 {_WIDTH} {max(_HEIGHT, below + _LINE_HEIGHT):.0f}" role="img"'
    return f'<svg {frame} aria-label="{escape(f"{y_label} by {x_label}")}">{"".join(marks)}</svg>'


def _cell(cell: Cell) -> str:
    if isinstance(cell, str):
        return escape(cell)
    if isinstance(cell, Marked):
        return f"<mark>{escape(cell.text)}</mark>"
    low, value, high = (
        4 + 132 * (v - cell.least) / (cell.largest - cell.least or 1)
        for v in (cell.low, cell.value, cell.high)
    )
    return (
        '<svg class="span" viewBox="0 0 140 12" aria-hidden="true">'
        f'<path d="M4 6H136" stroke="#e6e9ed"/><path d="M{low:.1f} 6H{high:.1f}" stroke="#0969da" '
        f'stroke-width="2"/><circle cx="{value:.1f}" cy="6" r="4" fill="#0969da"/></svg>'
    )


def _text(x: float, y: float, text: str, anchor: str) -> str:
    return (
        f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}" stroke="none">{escape(text)}</text>'
    )


def _ticks(least: float, largest: float, least_step: float) -> list[float]:
    """Round numbers that just cover this range."""
    rough = max((largest - least) / 6, least_step)
    unit = 10.0 ** math.floor(math.log10(rough))
    step = next(unit * times for times in (1, 2, 5, 10) if unit * times >= rough)
    first = math.floor(least / step)
    return [step * number for number in range(first, max(first + 1, math.ceil(largest / step)) + 1)]


def _scale(
    ticks: list[float], start: float, end: float, warp: Callable[[float], float]
) -> Callable[[float], float]:
    first, last = warp(ticks[0]), warp(ticks[-1])
    return lambda value: start + (end - start) * (warp(value) - first) / (last - first)
