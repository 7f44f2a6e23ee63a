"""`params.yaml` as a whole: checked before any work starts, and edited by `--set`."""

import io
import re
from collections.abc import Iterable, Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import Any, Self

from pydantic import Field, field_validator, model_validator
from ruamel.yaml import YAML
from ruamel.yaml.emitter import RoundTripEmitter
from ruamel.yaml.error import YAMLError

from pipeline.answering.withheld import Withholding
from pipeline.data.context import history_fields
from pipeline.data.settings import DataSettings, is_uri
from pipeline.data.sources.environment import move_source_urls
from pipeline.data.sources.settings import Source
from pipeline.data.splits import SplitSettings
from pipeline.data.validation.settings import ValidationSettings
from pipeline.errors import RecmillError, unknown
from pipeline.evaluation.names import HEADLINE, Metric, Task
from pipeline.evaluation.settings import EvaluationSettings
from pipeline.files import write_text
from pipeline.models.base import NEEDS, Need
from pipeline.models.encoder import require_extra
from pipeline.models.registry import BLEND, RATERS, rating_form
from pipeline.project import PARAMS
from pipeline.release.gate import GateSettings
from pipeline.spark.settings import Engine, SparkSettings
from pipeline.strict import Name, Place, SettingsError, Strict, dotted, refuse
from pipeline.training import Training
from pipeline.tuning.cadence import TuneSettings
from pipeline.tuning.variant import BlendSection, Variant


class Keep(Strict):
    rollbacks: int = Field(5, ge=0)


class ScheduleSettings(Strict):
    timeout_hours: float = Field(24, gt=0, le=24 * 365)
    # None turns the alert off.
    max_stale_days: float | None = Field(3, gt=0)


class Params(Strict):
    name: Name
    task: Task
    engine: Engine = "pandas"
    spark: SparkSettings = Field(default_factory=SparkSettings)
    # None stands for the sample.
    source: dict[Name, Source] | None = Field(default_factory=dict)
    data: DataSettings
    validation: ValidationSettings
    split: SplitSettings
    training: Training
    evaluation: EvaluationSettings
    tune: TuneSettings
    variants: dict[Name, Variant] = Field(min_length=1)
    blend: BlendSection
    gate: GateSettings
    serving: Withholding = Field(default_factory=Withholding)
    keep: Keep = Field(default_factory=Keep)
    schedule: ScheduleSettings = Field(default_factory=ScheduleSettings)

    @field_validator("source", mode="before")
    @classmethod
    def _sample_or_sources(cls, given: Any) -> Any:
        if isinstance(given, str) and given != "sample":
            raise ValueError("give `sample`, or such as `events: {location: orders.csv}`")
        return None if given == "sample" else given or {}

    @model_validator(mode="after")
    def _engine_is_there(self) -> Self:
        if self.engine == "spark" and not find_spec("pyspark"):
            raise refuse(("engine",), "spark needs recmill's extra `spark`, and Java 17 or newer")
        for name in ("events", "test_events"):
            if self.engine != "spark" and is_uri(getattr(self.data, name)):
                why = "only `engine: spark` reads a URI; otherwise give it as a `source`"
                raise refuse(("data", name), why)
        return self

    @model_validator(mode="after")
    def _split_suits_the_data(self) -> Self:
        kind, data = self.split.kind, self.data
        if self.tune.every and data.columns.time is None:
            raise refuse(("tune", "every"), "needs `data.columns.time`")
        if kind == "leave-one-out" and not data.has_order:
            why = (
                "needs a `time`, a `position` or `data.rows_in_order`; without an order, use random"
            )
        elif kind == "temporal" and data.columns.time is None:
            why = "needs `data.columns.time`"
        elif kind == "given" and data.test_events is None:
            why = "needs `data.test_events`"
        elif kind != "given" and data.test_events is not None:
            why = "would ignore the division that `data.test_events` makes; use given"
        else:
            return self
        raise refuse(("split", "kind"), f"{kind} {why}")

    @model_validator(mode="after")
    def _suits_the_task(self) -> Self:
        for place, why in self._unfit_to_rate() if self.task == "rate" else self._unfit_to_rank():
            raise refuse(place, why)
        floors = [(("gate", "floors", name), name) for name in self.gate.floors]
        for place, name in [(("gate", "metric"), self.gate.metric), *floors]:
            if Metric.parse(name).task != self.task:
                why = f"{name} is no metric of `task: {self.task}`; {HEADLINE[self.task]} is one"
                raise refuse(place, why)
        return self

    def _unfit_to_rank(self) -> Iterator[tuple[Place, str]]:
        if self.evaluation.folds:
            yield ("evaluation", "folds"), "needs `task: rate`"
        if not self.evaluation.negatives:
            yield ("evaluation", "negatives"), "`task: rank` needs 1 or more"

    def _unfit_to_rate(self) -> Iterator[tuple[Place, str]]:
        if not self.data.columns.rating:
            yield ("task",), "rate needs `data.columns.rating`"
        if self.data.min_rating is not None:
            yield ("data", "min_rating"), "is for `task: rank`; here, see `evaluation.liked`"
        for name, variant in self.variants.items():
            if not variant.recipe().build().rates():
                form = rating_form(variant.model)
                others = form if form != variant.model else f"one of {', '.join(RATERS)}"
                yield ("variants", name), f"{variant.model} predicts no ratings; use {others}"
        if self.blend.retrievers:
            yield (BLEND,), "a blend predicts no ratings; with `task: rate`, give {}"
        if self.evaluation.folds == 1:
            yield ("evaluation", "folds"), "give 2 or more, or 0 for none"

    @model_validator(mode="after")
    def _context_exists(self) -> Self:
        for name, variant in self.variants.items():
            searched = variant.choices_of("context")
            lists = {"settings": [variant.settings.get("context")], "search": searched}
            for section, options in lists.items():
                fields = {field for fields in options for field in fields or ()}
                derived = history_fields(self.data.item_attributes, fields) * self.data.has_order
                available = [*self.data.context, *derived]
                for field in fields.difference(available):
                    place = ("variants", name, section, "context")
                    raise refuse(place, unknown("context field", field, available))
        return self

    @model_validator(mode="after")
    def _models_have_what_they_need(self) -> Self:
        items = self.data.items
        has: dict[Need, object] = {
            "order": self.data.has_order,
            "repeats": self.training.repeats,
            "ratings": self.data.columns.rating,
            "categories": self.data.item_attributes,
            "text": items and (items.title or items.text or self.data.item_attributes),
        }
        for name, variant in self.variants.items():
            if BLEND in (name, variant.model):
                why = "a blend has a section of its own: `blend: {retrievers: [one, another]}`"
                raise refuse(("variants", name), why)
            for need in variant.recipe().build().wants():
                if not has[need]:
                    raise refuse(("variants", name), f"{variant.model} needs {NEEDS[need]}")
                if need == "text":
                    require_extra()
        return self

    @model_validator(mode="after")
    def _blend_is_of_variants(self) -> Self:
        names = self.blend.retrievers
        for name in names:
            if name not in self.variants:
                raise refuse((BLEND, "retrievers"), unknown("variant", name, self.variants))
        if "retrievers" in self.blend.settings or (
            self.blend.model_fields_set - {"retrievers"} and not names
        ):
            raise refuse((BLEND,), "name its variants in `blend.retrievers`")
        try:
            if names:
                self.blend.variant([self.variants[name].recipe() for name in names])
        except SettingsError as error:
            place, why = error.problems[0]
            raise refuse((BLEND, *place), why) from None
        return self

    @model_validator(mode="after")
    def _floors_are_measured(self) -> Self:
        cutoffs = self.evaluation.cutoffs(Metric.parse(self.gate.metric).k)
        for name in self.gate.floors:
            if (k := Metric.parse(name).k) and k not in cutoffs:
                raise refuse(("gate", "floors", name), f"add {k} to `evaluation.k` to measure it")
        return self


def checked(assignments: list[str] | None = None) -> Params:
    """The project's settings. `KEY=VALUE` assignments are saved only if all is well."""
    document = loaded(PARAMS)
    assign(document, assignments or ())
    try:
        params = Params.parse(document)
    except SettingsError as error:
        lines = [
            f"{PARAMS}:{_line(document, place)}: {dotted(place)}: {why}"
            for place, why in error.problems
        ]
        raise RecmillError("\n".join(lines)) from None
    if assignments:
        if any(assignment.startswith("source") for assignment in assignments):
            move_source_urls(document)
        write_text(PARAMS, dumped(document))
    return params


def loaded(source: Path | str) -> Any:
    """YAML, with its comments and line numbers."""
    try:
        return _yaml().load(source)
    except YAMLError as error:
        raise RecmillError(f"not valid YAML: {error}") from None


def dumped(document: Any) -> str:
    _yaml().dump(document, text := io.StringIO())
    return text.getvalue()


def assign(document: Any, assignments: Iterable[str]) -> None:
    for assignment in assignments:
        _assign(document, assignment)


class _Quoting(RoundTripEmitter):
    """ruamel.yaml's optional C parser refuses a bare `:` or `?` in a flow collection."""

    def analyze_scalar(self, scalar: str) -> Any:
        analysis = super().analyze_scalar(scalar)
        analysis.allow_flow_plain &= not re.search("[:?]", scalar)
        return analysis


def _yaml() -> YAML:
    yaml = YAML()
    yaml.Emitter = _Quoting
    yaml.preserve_quotes, yaml.width = True, 4096
    return yaml


def _assign(document: Any, assignment: str) -> None:
    key, equals, value = assignment.partition("=")
    if not equals:
        raise RecmillError(f"--set takes KEY=VALUE, such as training.seed=1, not {assignment!r}")
    put(document, key, value if value == "," else loaded(value))


def put(document: Any, key: str, value: Any) -> None:
    for name in key.split("."):
        if not isinstance(document, dict):
            raise RecmillError(f"--set {key}: what stands above {name!r} is a value, not a section")
        parent, document = document, document.setdefault(name, {})
    parent[name] = value


def _line(node: Any, place: Place) -> int:
    """The line of the deepest key of `place` that the file has."""
    line = 0
    for key in place:
        if key not in (getattr(getattr(node, "lc", None), "data", None) or {}):
            break
        line, node = node.lc.data[key][0], node[key]
    return line + 1
