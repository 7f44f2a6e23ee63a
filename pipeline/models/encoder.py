"""Metadata as vectors, from a sentence-transformers model."""

from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pandas as pd
import safetensors.numpy

from pipeline.data.descriptions import Descriptions
from pipeline.errors import MachineError
from pipeline.files import digest, replacing
from pipeline.models.base import Runtime
from pipeline.models.scorers.content import unit
from pipeline.models.threads import native_threads


@dataclass(frozen=True)
class Encoder:
    """`name` is a folder, or a model on the Hugging Face hub."""

    name: str
    runtime: Runtime

    def __call__(self, texts: pd.DataFrame, folder: Path | None = None) -> np.ndarray:
        """A unit vector for each row, or zeros for an empty one. They are kept in `folder`.

        Cells are encoded apart, so that a long one does not drown an author's or a brand's name.
        """
        stored = folder and self.cache_file(texts, folder)
        if stored and stored.exists():
            return safetensors.numpy.load_file(stored)["vectors"]
        codes, distinct = pd.factorize(texts.to_numpy().T.ravel(), sort=True)
        of_cells = self._encode(distinct.tolist()) * (distinct != "")[:, None]
        vectors = unit(
            np.asarray(sum(of_cells[column] for column in codes.reshape(-1, len(texts))))
        )
        if stored:
            with replacing(stored) as draft:
                safetensors.numpy.save_file({"vectors": vectors}, draft)
        return vectors

    def of(self, about: Descriptions) -> np.ndarray:
        """A row for each code, of zeros where nothing is said."""
        rows = pd.Index(about.table.iloc[:, 0]).get_indexer(about.ids)
        return self(about.texts, about.vectors)[rows] * (rows >= 0)[:, None]

    @property
    def files(self) -> list[Path]:
        return sorted(path for path in Path(self.name).rglob("*") if path.is_file())

    def cache_file(self, texts: pd.DataFrame, folder: Path) -> Path:
        return folder / f"{digest(self.name, self.files, texts.to_numpy().tolist())}.safetensors"

    def _encode(self, texts: list[str]) -> np.ndarray:
        require_extra()
        from sentence_transformers import SentenceTransformer
        from transformers.utils import logging

        from pipeline.models.neural.devices import pick_device, quick_dtype

        logging.disable_progress_bar()
        device, only_weights = pick_device(self.runtime.device), {"use_safetensors": True}
        try:
            model = SentenceTransformer(self.name, device=str(device), model_kwargs=only_weights)
        except (OSError, ValueError) as error:
            reason = str(error).partition("\n")[0]
            raise MachineError(f"cannot load the encoder {self.name!r}: {reason}") from None
        with native_threads(self.runtime.threads):
            return model.to(quick_dtype(device)).encode(
                texts, batch_size=64, normalize_embeddings=True, show_progress_bar=False
            )


def require_extra() -> None:
    if find_spec("sentence_transformers") is None:
        raise MachineError("a text encoder needs the extra: pip install 'recmill[text]'")
