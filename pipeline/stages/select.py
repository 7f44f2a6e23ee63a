"""Name the challenger, by validation alone, and write the leaderboard."""

from pipeline.evaluation.names import Metric
from pipeline.files import read_json, write_json
from pipeline.project import SELECTION
from pipeline.stages import paths
from pipeline.stages.exchange import contestants, say


def run() -> None:
    results = {name: read_json(paths.VariantPaths(name).result) for name in contestants()}
    merits = {name: _merit(**result["validation"]) for name, result in results.items()}
    ranked = sorted(merits, key=lambda name: -merits[name])
    leaderboard = {
        name: {metric: score["value"] for metric, score in results[name]["metrics"].items()}
        for name in ranked
    }
    write_json(paths.LEADERBOARD, leaderboard)
    write_json(SELECTION, {"challenger": ranked[0], "ranked": ranked})
    say(f"{ranked[0]} is best on validation")


def _merit(metric: str, value: float) -> float:
    return Metric.parse(metric).sign * value
