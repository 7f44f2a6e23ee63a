"""Tuning less often than training: within one period, every study sees the same events."""

from pydantic import Field

from pipeline.data.events import DAY
from pipeline.data.splits import SplitSettings
from pipeline.holdout import Validator
from pipeline.strict import Strict


class TuneSettings(Strict):
    """The `tune` section of `params.yaml`. `every` is in days."""

    every: float | None = Field(None, gt=0)

    def period_start(self, holdout: Validator) -> float | None:
        """The last multiple of the period, by the events' own clock."""
        if self.every is None or (newest := holdout.newest) is None:
            return None
        return newest // (self.every * DAY) * (self.every * DAY)


def split_again(settings: SplitSettings) -> SplitSettings:
    """For events whose test part is gone. Its test part stands in for validation."""
    # The project's own seed would hold out again just what has been taken away.
    kind = "random" if settings.kind == "given" else settings.kind
    shares = {"test_days": settings.validation_days, "test_share": settings.validation_share}
    return settings.model_copy(update={"kind": kind, "seed": settings.seed + 1, **shares})
