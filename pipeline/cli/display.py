"""What the terminal shows: a run's progress, its results, and lists."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.progress import (
    BarColumn,
    DownloadColumn,
    Progress,
    SpinnerColumn,
    TaskID,
    TextColumn,
    TimeElapsedColumn,
)
from rich.table import Column, Table
from rich.text import Text

from pipeline.files import read_json
from pipeline.project import BENTO, DECISION, SELECTION
from pipeline.stages.paths import RUN_REPORT, VariantPaths
from pipeline.stages.timings import seconds_of

if TYPE_CHECKING:
    from pipeline.dag import Outcome

# Titles and ids are data, so nothing that is printed is read as markup.
console = Console(markup=False, emoji=False, highlight=False)

# The first of each task is shown with its interval.
_COLUMNS = {
    "ndcg_at_10": "NDCG",
    "hr_at_10": "HR",
    "coverage_at_10": "coverage",
    "sampled_ndcg_at_10": "sampled\nNDCG",
    "sampled_hr_at_10": "sampled\nHR",
    "rmse": "RMSE",
    "mae": "MAE",
    "r2": "R²",
    "liked_at_10": "liked\nat 10",
    "kfold_rmse": "k-fold\nRMSE",
}


class StageLines:
    """A live line for each stage at work, and a lasting one for each that did something."""

    def __init__(self, live: Progress) -> None:
        self._live = live
        self._running: dict[str, TaskID] = {}
        self.up_to_date: set[str] = set()

    def notice(self, text: str) -> None:
        console.print(text, soft_wrap=True)

    def progress(self, stage: str, text: str) -> None:
        if stage not in self._running:
            self._running[stage] = self._live.add_task("")
        self._live.update(self._running[stage], description=f"{stage:<22}{text}")

    def finished(self, stage: str, outcome: Outcome) -> None:
        if stage in self._running:
            self._live.remove_task(self._running.pop(stage))
        if outcome.state == "up to date":
            self.up_to_date.add(stage)
            return
        summary = "restored from the cache" if outcome.state == "restored" else outcome.summary
        line = f" {stage:<22}{outcome.seconds:5.1f} s  {summary}".rstrip()
        console.print(Text.assemble(("✓", "green"), line), soft_wrap=True)


@contextmanager
def stage_lines() -> Iterator[StageLines]:
    columns = SpinnerColumn(), TextColumn("{task.description}", markup=False), TimeElapsedColumn()
    with Progress(*columns, console=console, transient=True, refresh_per_second=4) as live:
        yield (lines := StageLines(live))
    if lines.up_to_date:
        console.print(f"Stages that were already up to date: {len(lines.up_to_date)}")


@contextmanager
def watching(releases: bool = True) -> Iterator[StageLines]:
    """Show a run as it goes, and its results if it ends well."""
    with stage_lines() as lines:
        yield lines
    _show_leaderboard()
    if releases:
        _show_release(decided_now="gate" not in lines.up_to_date)


def _show_leaderboard() -> None:
    results = {
        name: read_json(VariantPaths(name).result) for name in read_json(SELECTION)["ranked"]
    }
    first = next(iter(results.values()))
    headline, *others = (metric for metric in _COLUMNS if metric in first["metrics"])
    headings = [_COLUMNS[headline], "95% interval", *(_COLUMNS[metric] for metric in others)]
    table = Table(
        Column("variant", overflow="fold"),
        *(
            Column(text, justify="right", no_wrap=True)
            for text in ("valid.", *headings, "fit\n(s)")
        ),
        box=box.SIMPLE_HEAD,
        padding=0,
    )
    for name, result in results.items():
        score, seconds = result["metrics"][headline], seconds_of(name)
        table.add_row(
            name,
            f"{result['validation']['value']:.4f}",
            f"{score['value']:.4f}",
            f"{score['low']:.3f}-{score['high']:.3f}",
            *(f"{result['metrics'][metric]['value']:.4f}" for metric in others),
            "" if seconds is None else f"{seconds:.1f}",
        )
    order = f"in order of validation {first['validation']['metric']}"
    at_10 = " at 10" * headline.endswith("at_10")
    console.print(f"\nLeaderboard: test scores{at_10}, {order}", style="bold")
    console.print(table)
    if fallbacks := first["counts"].get("fallbacks"):
        share = fallbacks / first["counts"]["targets"]
        console.print(f"{share:.1%} of the test ratings are fallbacks for {next(iter(results))}.")
    console.print(f"Report: {RUN_REPORT}")


def _show_release(decided_now: bool) -> None:
    gate = read_json(DECISION)
    verdicts = {"promoted": "promoted", "kept": "kept the recipe of", "held": "held back"}
    verdict = f"{verdicts[gate['outcome']]} {gate['winner']}"
    heading = "Gate" if decided_now else "Gate, in an earlier run"
    is_refit = gate["outcome"] == "kept" and gate["champion"] != gate["champion_before"]
    version = f"version {gate['champion']}" + ", a new fit of it" * is_refit
    console.print(f"{heading}: {verdict}; the champion is {version}.", style="bold")
    console.print(*gate["reasons"])
    console.print(f"Bento: {read_json(BENTO)['tag']}. `recmill serve` serves the champion.")


@contextmanager
def downloading(name: str) -> Iterator[Callable[[int, int | None], None]]:
    with Progress(
        TextColumn(name, markup=False), BarColumn(), DownloadColumn(), console=console
    ) as live:
        task = live.add_task("", total=None, visible=False)
        yield lambda done, total: live.update(task, completed=done, total=total, visible=True)


def show_facts(facts: list[tuple[str, str]]) -> None:
    width = max(len(topic) for topic, _ in facts) + 2
    for topic, text in facts:
        console.print(Text.assemble((topic.ljust(width), "bold"), printable(text)), soft_wrap=True)


def printable(text: str) -> str:
    """Control characters in data would otherwise be commands to the terminal."""
    return "".join(letter if letter.isprintable() else " " for letter in text)
