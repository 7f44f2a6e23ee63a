"""Turn metadata's text into vectors, once for each encoder that a variant names."""

import shutil
from pathlib import Path

import pandas as pd

from pipeline.data.text import phrases
from pipeline.files import digest, read_json, stamps, write_json, write_text
from pipeline.libraries import get_library_versions
from pipeline.models.encoder import Encoder
from pipeline.stages import paths
from pipeline.stages.exchange import param, say
from pipeline.training import Training
from pipeline.tuning.variant import Variant

_ENCODER_LIBRARIES = ("sentence_transformers", "torch", "transformers")
_VERSIONS_FILE = paths.TEXT_VECTORS / "libraries.json"


def run() -> None:
    names, runtime = set(), Training.parse(param("training")).runtime()
    for variant in map(Variant.parse, param("variants").values()):
        searched = variant.choices_of("encoder")
        names |= set(searched or [variant.recipe().settings.get("encoder")]) - {None}

    encoders = [Encoder(name, runtime) for name in sorted(names)]
    folders = [encoder for encoder in encoders if encoder.files]
    stamped = {encoder.name: stamps(Path(encoder.name)) for encoder in folders}

    # Vectors from other versions of the libraries are stale.
    versions = get_library_versions(_ENCODER_LIBRARIES if encoders else ())
    if not _VERSIONS_FILE.exists() or read_json(_VERSIONS_FILE) != versions:
        shutil.rmtree(paths.TEXT_VECTORS, ignore_errors=True)
        write_json(_VERSIONS_FILE, versions)

    unused = set(paths.TEXT_VECTORS.glob("*.safetensors"))
    for encoder in encoders:
        for texts in (phrases(pd.read_parquet(file)) for file in (paths.ITEMS, paths.USERS)):
            if (texts != "").any(axis=None):
                say(f"{len(texts):,} rows by {encoder.name}")
                encoder(texts, paths.TEXT_VECTORS)
                unused.discard(encoder.cache_file(texts, paths.TEXT_VECTORS))
    for file in unused:
        file.unlink()
    write_json(paths.ENCODER_FOLDERS, stamped)
    # Every variant depends on this, so it holds only what their own settings do not tell.
    write_text(paths.EMBEDDED, digest([encoder.files for encoder in folders], versions) + "\n")
