"""Commands that write the champion's answers to a file."""

from pathlib import Path
from typing import Annotated

import typer

import pipeline
from pipeline import project
from pipeline.cli.lists import Length, Where, conditions
from pipeline.errors import RecmillError


def export(
    out: Annotated[
        str, typer.Option(metavar="FILE", help="A .csv or .parquet file or, with Spark, a URI.")
    ],
    k: Length = 10,
    where: Where = None,
    titles: Annotated[bool, typer.Option("--titles", help="Add each item's title.")] = False,
) -> None:
    """Write every user's list as user, item, rank and score."""
    from pipeline.data.settings import is_uri
    from pipeline.export import LISTS, TITLED_LISTS, write_blocks
    from pipeline.models.machines import machine_for

    champion, target = pipeline.champion(), Path(out).resolve()
    schema = TITLED_LISTS if titles else LISTS
    if champion.contents.about.get("engine") == project.section("engine") == "spark":
        project.enter()
        from pipeline.spark.export import as_blocks, lists_of, write_lists
        from pipeline.stages import cluster, paths

        events = cluster.parts_of_the_split(*paths.PARTS)
        lists = lists_of(champion, events, k, conditions(where), titles)
        if is_uri(out):
            rows = write_lists(lists, schema, out)
        else:
            rows = write_blocks(as_blocks(lists), schema, target)
    elif is_uri(out):
        raise RecmillError("only a model that Spark fitted is exported to a URI; give a file")
    else:
        # A project that trains on a GPU may export where there is none.
        device = "cpu" if project.section("training").get("device") == "cpu" else "auto"
        scoring = champion.on(machine_for(device))
        blocks = scoring.recommend_in_blocks(k, where=conditions(where), titles=titles)
        rows = write_blocks(blocks, schema, target)
    typer.echo(f"Wrote {rows:,} rows to {out}.")


def predict(
    pairs: Annotated[
        Path, typer.Argument(exists=True, dir_okay=False, help="user, item and, optionally, time.")
    ],
    out: Annotated[Path, typer.Option(dir_okay=False, help="A .csv or .parquet file.")],
) -> None:
    """Write the champion's rating for each pair, in the same order."""
    from pipeline.data.settings import DataSettings
    from pipeline.export import RATINGS, write_blocks
    from pipeline.onboarding.pairs import read_pairs

    if out.exists() and out.samefile(pairs):
        raise RecmillError(f"--out would overwrite {pairs}; choose another file")
    champion, data = pipeline.champion(), DataSettings.parse(project.section("data"), ("data",))
    answers = champion.predict(read_pairs(pairs, data, champion.rater.moods is not None))
    rows = write_blocks([answers.astype({"rating": "float32"})], RATINGS, out.resolve())
    typer.echo(f"Wrote {rows:,} rows to {out}.")
    if fallbacks := answers["fallback"].sum():
        typer.echo(f"Fallbacks, for an unknown user or item: {fallbacks:,}.")
