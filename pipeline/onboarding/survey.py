"""Reading data for the first time, and writing down what is found as settings.

It works in the current folder, which is an empty one that may become the project.
"""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import pandas as pd

from pipeline.answering.withheld import Availability
from pipeline.data.events import GIVEN_TEST, as_date, distinct, has_dates
from pipeline.data.feedback import with_every_rating
from pipeline.data.ingestion import as_events
from pipeline.data.log import Log, files_at, read_log
from pipeline.data.metadata import read_metadata
from pipeline.data.reading.names import plain
from pipeline.data.reading.tables import Layout, peek
from pipeline.data.settings import DataSettings, MetadataFile
from pipeline.data.sources.settings import FOLDER, Source
from pipeline.data.splits import SplitSettings, split
from pipeline.data.validation.report import rows_as_text
from pipeline.data.validation.settings import ValidationSettings
from pipeline.data.vocabulary import Vocabulary
from pipeline.errors import RecmillError
from pipeline.onboarding import columns, habits, headers, metadata
from pipeline.onboarding.habits import Finding
from pipeline.onboarding.locating import locate
from pipeline.onboarding.protocol import choose_split
from pipeline.onboarding.request import Request
from pipeline.onboarding.shape import Shape
from pipeline.onboarding.variants import choose_variants
from pipeline.params import assign, put


def _choose_columns(cells: pd.DataFrame, explicit_columns: dict[str, str]) -> dict[str, str]:
    """Prefer a time column in the files to the coarser date of their Hive partition."""
    partition_keys = {key for file in files_at(FOLDER / "events") for key in file.partition_values}
    selected = columns.by_name(cells, explicit_columns)
    if "time" not in explicit_columns and selected.get("time") in partition_keys:
        alternative = columns.by_name(cells.drop(columns=selected["time"]), explicit_columns)
        if alternative.get("time") not in (None, *partition_keys):
            return alternative
    return selected


class Survey:
    """`document` is `params.yaml` so far. What the user set there stands, whatever is found."""

    def __init__(self, request: Request, document: Any) -> None:
        self.document, self._request = document, request
        self.findings: list[Finding] = []
        self._located = locate(request)
        sources, data = self._located.sources, self._located.data
        paths = {key: str(FOLDER / key) for key in sources if key.endswith(("events", "negatives"))}
        described = {key: value for key, value in data.items() if key not in ("items", "users")}
        files = len(files_at(FOLDER / "events"))
        text = f"{files:,} file{'s' * (files > 1)}, {sources['events']['mode']} mode"
        text += f", in the format {self._located.format}" * bool(self._located.format)
        settings = {"source": sources, "data": {**paths, "ties": "basket", **described}}
        self.note(Finding("source", text, settings))
        self._find_columns()
        try:
            self.log = self._read()
        except RecmillError as error:
            if files == 1 or not str(error).startswith("cannot read"):
                raise
            raise RecmillError(
                f"{error}\nIf only some of the files are events, choose them with `--files "
                "PATTERN`, and give metadata with `--items` or `--users`."
            ) from None
        for text in (*self._located.notes, *self.log.notes):
            self.note(Finding("passed over", text, {}))

    @property
    def data(self) -> DataSettings:
        settings = {k: v for k, v in self.document["data"].items() if k not in ("items", "users")}
        return DataSettings.parse(settings, ("data",))

    def note(self, finding: Finding) -> None:
        for key, value in finding.settings.items():
            put(self.document, key, value)
        assign(self.document, self._request.assignments)
        self.findings.append(finding)

    def complete(self, split_kind: str | None, models: list[str] | None) -> None:
        """Everything else that a run needs."""
        self._check_usable()
        if (task := self.document["task"]) == "rate" and "rating" not in self.log.rows:
            raise RecmillError("`--task rate` needs ratings; name them with `--rating-column NAME`")
        for finding in habits.about_rows(self.log.rows, self.data, task):
            self.note(finding)
        for side in ("item", "user"):
            self._find_metadata(side)
        if split_kind == "leave-one-out" and not self.data.has_order:
            self.note(Finding("order", "that of the rows, as asked", {"data.rows_in_order": True}))
        events = as_events(self.log.rows, self.data)
        events = with_every_rating(events) if task == "rate" else events
        self.note(choose_split(events, split_kind, task))
        self.note(habits.repeats(events))
        repeats = self.document["training"].get("repeats", False)
        chosen = choose_variants(Shape.of(events), task, models, repeats, bool(self.data.context))
        if any(each.startswith(("variants", "blend")) for each in self._request.assignments):
            chosen = replace(chosen, text=f"{chosen.text}; then changed by --set")
        self.note(chosen)
        settings = SplitSettings.parse(self.document["split"], ("split",))
        if settings.kind != "given" or GIVEN_TEST in events:
            split(events, settings, self.data.ties, task == "rate")

    def _peek(self, key: str, layout: Layout, names: list[str]) -> tuple[pd.DataFrame, bool]:
        largest = max(files_at(FOLDER / key), key=lambda file: file.size)
        cells, has_header = peek(largest, layout, headers.USUAL | set(map(plain, names)))
        if cells.empty:
            raise RecmillError(f"the {key} have no rows: {largest.name} is empty, or only a header")
        if has_header:
            header = set(map(plain, cells))
            for name, value in largest.partition_values.items():
                if plain(name) not in header:
                    cells[name] = pd.Series(value, cells.index, dtype="str")
        return cells, has_header

    def _find_columns(self) -> None:
        data, told = self.document["data"], self._request.columns
        self._header: list[str] = []
        settings: dict[str, Any] = {}
        if self._located.data.get("columns"):
            found = {**data["columns"], **told}
            chosen = {role: name for role, name in found.items() if name != columns.NONE}
        else:
            told = {**data.get("columns", {}), **told}
            layout = Layout.parse({key: data[key] for key in Layout.model_fields if key in data})
            cells, has_header = self._peek("events", layout, list(told.values()))
            if has_header:
                chosen = _choose_columns(cells, told)
                self._header = [name for name in cells if name not in chosen.values()]
            else:
                places = {place: role for role, place in columns.by_place(cells, told).items()}
                names = [places.get(name, name) for name in cells]
                chosen = {role: role for role in places.values()}
                settings["data.names"] = names
            if outcomes := habits.outcome_columns(self._header):
                settings["data.outcomes"] = {name: {} for name in outcomes}
        text = ", ".join(f"{role} is {name!r}" for role, name in chosen.items())
        if "data.names" in settings:
            text = f"no header; by place they are {', '.join(settings['data.names'])}"
        self.note(Finding("columns", text, {"data.columns": chosen, **settings}))

    def _read(self) -> Log:
        log = read_log(self.data)
        rows, settings = log.rows, {}
        users, items = rows["user"].nunique(), rows["item"].nunique()
        text = f"{len(rows):,} rows, {users:,} users, {items:,} items"
        if has_dates(rows):
            first, last = (as_date(time)[:10] for time in rows["time"].agg(["min", "max"]))
            text += f", from {first} to {last}"
        if log.day_first is not None:
            text += f"; dates have the {'day' if log.day_first else 'month'} first"
            settings["data.day_first"] = log.day_first
        self.note(Finding("events", text, settings))
        if log.overlapping:
            text = f"{log.overlapping:,} rows are in more than one file, and count once"
            if not {"time", "position", "basket"} & set(rows):
                text += "; with no time or order id, a true repeat in another file does too"
            self.note(Finding("overlap", text, {}))
        for reason, count in log.set_aside["reason"].value_counts().items():
            self.note(Finding("set aside", f"{count:,} rows: {reason}", {}))
        return log

    def _check_usable(self) -> None:
        most = ValidationSettings.parse(self.document["validation"], ("validation",)).max_unusable
        unusable, count = len(self.log.set_aside), len(self.log.set_aside) + len(self.log.rows)
        if unusable > most * count:
            sample = self.log.set_aside.head(5)
            sample = sample.assign(file=sample["file"].str.rpartition("/")[2])
            raise RecmillError(
                f"{unusable:,} of {count:,} rows are unusable, which is over {most:.1%}. Mend "
                "them, or allow it with `--set validation.max_unusable=SHARE`.\n"
                + rows_as_text(sample)
            )

    def _find_metadata(self, side: str) -> None:
        key, known = f"{side}s", distinct(self.log.rows[side])
        event_column = getattr(self.data.columns, side)
        titles = headers.named_like(headers.TITLES_IN_A_LOG, self._header)
        if key in self._located.sources:
            settings = self._described(side, known) or self._guessed(side, event_column, known)
        elif side == "item" and titles:
            settings = {"path": str(FOLDER / "events"), "id": event_column, "title": titles[0][0]}
            layout = self.data.model_dump(include=set(Layout.model_fields), exclude_defaults=True)
            settings |= layout
        else:
            return
        self.note(Finding(key, "", {f"data.{key}": settings}))
        file = MetadataFile.parse(self.document["data"][key], ("data", key))
        table, _ = read_metadata(file, side, known, self.data.decimal)
        if len(known) and not known.isin(table[side]).any():
            raise RecmillError(
                f"{file.id!r} of the {key}' file has none of the events' {key}, such as "
                f"{known.iloc[0]!r}; name the column that does with `--set data.{key}.id=NAME`"
            )
        described = ", ".join(
            name.partition(":")[2] or name for name in table.dropna(axis=1, how="all").columns[1:]
        )
        text = f"{known.isin(table[side]).sum():,} of {len(known):,} have {described or 'a row'}"
        self.findings[-1] = Finding(key, text, {})
        if side == "item" and key in self._located.sources and not (file.links or file.names):
            self._find_availability(file, known)

    def _find_availability(self, file: MetadataFile, known: pd.Series) -> None:
        """A plain file is followed where it lies, and any other source as each run copies it."""
        header = list(self._peek("items", Layout(), [file.id])[0])
        if not (found := headers.named_like(headers.AVAILABILITY, header)):
            return
        source = Source.parse(self._located.sources["items"])
        is_plain = (
            source.kind == "path" and source.path.is_file() and not (source.query or source.files)
        )
        settings = {
            "path": str(source.path if is_plain else file.path),
            "id": file.id,
            "column": found[0][0],
        }
        try:
            withheld = Availability.parse(settings).withheld(file.path, pd.Index(known))
        except RecmillError as error:
            self.note(Finding("availability", f"{found[0][0]!r} is not used: {error}", {}))
            return
        count = withheld.among(Vocabulary(known)).sum()
        text = (
            f"by {found[0][0]!r}; items that are unavailable or unlisted, and not shown: {count:,}"
        )
        self.note(Finding("availability", text, {"serving.availability": settings}))

    def _described(self, side: str, known: pd.Series) -> dict[str, Any] | None:
        """The first of the format's descriptions that the file can be read by."""
        for each in self._located.data.get(f"{side}s", ()):
            settings = {"path": str(FOLDER / f"{side}s"), **each}
            if "links" in each:
                settings["links"] = {"path": str(FOLDER / "links"), **each["links"]}
            with suppress(RecmillError):
                table, _ = read_metadata(MetadataFile.parse(settings), side, known)
                if known.isin(table[side]).any():
                    return settings
        if "links" in self._located.data.get(f"{side}s", [{}])[0]:
            raise RecmillError(
                f"the {side}s cannot be joined to the events without their links file"
            )
        return None

    def _guessed(self, side: str, event_column: str, known: pd.Series) -> dict[str, Any]:
        cells, has_header = self._peek(f"{side}s", Layout(), [event_column])
        settings = metadata.describe(cells, side, event_column, known)
        names = {} if has_header else {"names": list(cells)}
        return {"path": str(FOLDER / f"{side}s"), **names, **settings}
