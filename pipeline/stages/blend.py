"""Learn the blend from its retrievers' first fits, then score it on test over their refits."""

import time

from pipeline.files import write_json, write_text
from pipeline.models.registry import BLEND
from pipeline.stages import paths
from pipeline.stages.exchange import contestants, param


def run() -> None:
    files = paths.VariantPaths(BLEND)
    if BLEND not in contestants():
        write_text(files.folder / "none.txt", "`blend` in params.yaml names no retrievers.\n")
        write_json(files.reports / "metrics.json", {})
        return

    from pipeline.stages import evaluate
    from pipeline.stages.blend_fits import learned
    from pipeline.stages.fits import tuning_of
    from pipeline.stages.timings import note_seconds, seconds_of
    from pipeline.tuning.variant import BlendSection

    section, start = BlendSection.parse(param(BLEND)), time.perf_counter()
    variant = section.variant([tuning_of(name).recipe for name in section.retrievers])
    tuning, recommender = learned(variant)
    seconds = time.perf_counter() - start
    recommender.save(files.model)
    note_seconds(BLEND, seconds + sum(seconds_of(name) or 0 for name in section.retrievers))
    write_json(files.tuning, tuning.model_dump(mode="json"))
    evaluate.run(BLEND)
