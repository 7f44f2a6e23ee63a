"""A race's result, and the table and the plot of all of them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np

from pipeline.evaluation.statistics import paired_bootstrap

_MARGIN = 0.02


@dataclass(frozen=True)
class Result:
    """Each pair holds the peer's figure, and then ours."""

    work: str
    data: str
    peer: str
    seconds: list[float]
    gigabytes: list[float]
    ndcg: list[float]
    as_good: bool
    target: float | None
    notes: str = ""

    @classmethod
    def of(
        cls,
        names: tuple[str, str, str],
        theirs: dict[str, Any],
        ours: dict[str, Any],
        target: float | None,
        notes: str = "",
    ) -> Self:
        """Ours is as good if it is within the margin, and no paired bootstrap finds it worse."""
        comparison = paired_bootstrap(np.array(ours["by_user"]), np.array(theirs["by_user"]))
        seconds, gigabytes, ndcg = ([theirs[n], ours[n]] for n in ("seconds", "gigabytes", "ndcg"))
        as_good = ndcg[1] >= (1 - _MARGIN) * ndcg[0] and not comparison.worse
        return cls(*names, seconds, gigabytes, ndcg, bool(as_good), target, notes)

    @property
    def ratio(self) -> float:
        return self.seconds[0] / self.seconds[1]

    @property
    def missed(self) -> bool:
        return self.target is not None and not (self.as_good and self.ratio >= self.target)

    def __str__(self) -> str:
        """A row of a Markdown table."""
        ratio = f"{self.ratio:.1f}" if self.as_good else f"({self.ratio:.1f}, worse)"
        cells = [
            *(self.work, self.data, self.peer),
            " / ".join(f"{float(f'{each:.3g}'):g}" for each in self.seconds),
            "{:.2f} / {:.2f}".format(*self.gigabytes),
            "{:.4f} / {:.4f}".format(*self.ndcg),
            f"**{ratio}**" if self.missed else ratio,
            f"{self.target or ''}",
        ]
        return f"| {' | '.join(cells)} |"


def plot(results: list[Result], path: Path) -> None:
    from matplotlib.figure import Figure
    from matplotlib.patches import Patch

    colours = {"target met": "#2f7d5b", "no target": "#9aa5b1", "missed, or worse": "#c0392b"}
    axes = (figure := Figure((8, 1.2 + 0.24 * len(results)), layout="constrained")).subplots()
    for place, result in enumerate(results):
        lost = result.missed or result.ratio < 1 or not result.as_good
        kind = "missed, or worse" if lost else "target met" if result.target else "no target"
        axes.barh(place, result.ratio - 1, left=1, color=colours[kind])
        end = max(1, result.ratio, result.target or 1)
        axes.annotate(f"{result.ratio:.1f}", (end, place), (4, -3), textcoords="offset points")
        if result.target:
            axes.vlines(result.target, place - 0.45, place + 0.45, color="black")
    axes.set_yticks(range(len(results)), [f"{r.work}, {r.data} ({r.peer})" for r in results])
    axes.set(xscale="log", ylim=(len(results) - 0.3, -0.7))
    axes.set_xticks(ticks := [1, 2, 3, 5, 10, 20, 50], list(map(str, ticks)))
    axes.set_xlabel("Times as fast as the peer. A black mark is the target.")
    axes.margins(x=0.12)
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(handles=[Patch(color=colour, label=kind) for kind, colour in colours.items()])
    figure.savefig(path, dpi=110)
