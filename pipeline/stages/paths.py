"""The files that the stages hand to each other, as `dvc.yaml` lists them."""

from pathlib import Path
from typing import Literal, get_args

from pipeline.models.registry import BLEND
from pipeline.project import ARTIFACTS, REPORTS, STATE

Part = Literal["train", "validation", "test"]
PARTS: tuple[Part, ...] = get_args(Part)

CODE = ARTIFACTS / "code.yaml"
EMBEDDED = ARTIFACTS / "embedded.txt"
TEXT_VECTORS = ARTIFACTS / "text"
CHECKED = ARTIFACTS / "checked.txt"
EVENTS = ARTIFACTS / "events.parquet"
ITEMS = ARTIFACTS / "items.parquet"
USERS = ARTIFACTS / "users.parquet"
GIVEN_NEGATIVES = ARTIFACTS / "given-negatives.parquet"
PROFILE = ARTIFACTS / "profile.json"
SET_ASIDE = REPORTS / "set-aside.csv"
VALIDATED = ARTIFACTS / "validated.txt"
PROTOCOL = ARTIFACTS / "split" / "protocol.json"
VALIDATION_REPORT = REPORTS / "validation.html"
RUN_REPORT = REPORTS / "report.html"
LEADERBOARD = REPORTS / "leaderboard.json"
STUDIES = STATE / "studies"
ENCODER_FOLDERS = STATE / "encoders.json"
TIMINGS = STATE / "timings"
CONTENDERS = ARTIFACTS / "gate" / "contenders.json"
REFIT = ARTIFACTS / "gate" / "refit"
REFIT_KEY = ARTIFACTS / "gate" / "refit-key.txt"


def events_of(part: Part) -> Path:
    return ARTIFACTS / "split" / f"{part}.parquet"


def negatives_of(part: Part) -> Path:
    return ARTIFACTS / "negatives" / f"{part}.parquet"


class VariantPaths:
    def __init__(self, name: str) -> None:
        # The blend depends on all that is under `variants`, so it cannot be there itself.
        self.folder = folder = ARTIFACTS / ("" if name == BLEND else "variants") / name
        self.tuning = folder / "tuning.json"
        self.model = folder / "model"
        self.first_fit = folder / "first-fit"
        self.result = folder / "result.json"
        self.per_user = folder / "per-user.parquet"
        self.reports = REPORTS / "variants" / name
