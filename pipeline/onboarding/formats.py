"""Named formats: finding their files, and the settings that `formats.yaml` gives them."""

import glob
from fnmatch import fnmatch
from functools import cache
from pathlib import Path
from typing import Any

from pydantic import Field
from ruamel.yaml import YAML

from pipeline.data.members import Member, is_many, members
from pipeline.errors import RecmillError, unknown
from pipeline.strict import Strict


class Format(Strict):
    files: dict[str, list[str]]
    data: dict[str, Any]
    queries: dict[str, str] = Field(default_factory=dict)
    # Sources, other than the events, without which files are not taken for this format.
    needs: list[str] = Field(default_factory=list)
    many: bool = False
    by_name_only: bool = False

    def sources(self, path: Path, location: str, insist: bool) -> dict[str, dict[str, str]]:
        """Entries of `source` for the files at `path`, which is the local copy of `location`.

        Unless told to `insist`, there are none where the files are not named as in this format.
        """
        is_one = not is_many(path) and path.suffix.lower() != ".zip"
        at_hand = members(path, "*")
        events = _first(at_hand, self.files["events"])
        if events is None and insist:
            if not is_one and len(at_hand) != 1:
                raise RecmillError(f"{location} holds no {' or '.join(self.files['events'])}")
            events = at_hand[0]
        if events is None or (self.by_name_only and not insist):
            return {}
        if is_one and location == str(path):
            beside = (file for file in path.parent.iterdir() if file.suffix.lower() != ".zip")
            names = [name for each in self.files.values() for name in each]
            alike = [
                file for file in beside if _is_named(file.name, names, events) and file.is_file()
            ]
            at_hand = [member for file in sorted(alike) for member in members(file)]
        found = {key: _first(at_hand, names, events) for key, names in self.files.items()}
        if not insist and not all(map(found.get, self.needs)):
            return {}

        def entry(key: str, file: Member) -> dict[str, str]:
            where = {"location": str(file.path) if location == str(path) else location}
            if key == "events" and self.many and not is_one:
                where = {"location": location, "files": self.files[key][0]}
            elif file.inside:
                where["files"] = glob.escape(file.name.name)
            return where | ({"query": self.queries[key]} if key in self.queries else {})

        return {key: entry(key, file) for key, file in (found | {"events": events}).items() if file}


@cache
def all_formats() -> dict[str, Format]:
    written = YAML(typ="safe").load(Path(__file__).with_suffix(".yaml"))
    return {name: Format.parse(each) for name, each in written.items()}


def format_named(name: str) -> Format:
    if name not in all_formats():
        raise RecmillError(unknown("format", name, all_formats()))
    return all_formats()[name]


def _first(files: list[Member], names: list[str], events: Member | None = None) -> Member | None:
    matching = (
        file for name in names for file in files if _is_named(file.name.name, [name], events)
    )
    return next(matching, None)


def _is_named(name: str, patterns: list[str], events: Member | None) -> bool:
    stem = glob.escape(events.name.name.partition(".")[0]) if events else ""
    name = name.lower().removesuffix(".gz")
    return any(fnmatch(name, pattern.format(stem=stem).lower()) for pattern in patterns)
