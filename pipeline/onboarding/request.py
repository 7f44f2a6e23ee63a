"""The data options that `init` and `explore` share."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pipeline.data.sources.settings import Source

# The option that gives each source.
OPTIONS = {"events": "data", "items": "items", "users": "users"}
OPTIONS |= {"test_events": "test", "test_negatives": "negatives"}


@dataclass(frozen=True)
class Request:
    # By source: `events`, and any of `items`, `users`, `test_events` and `test_negatives`.
    locations: dict[str, str]
    format: str | None = None
    # `query`, `files` and `mode`, for the events' source.
    options: dict[str, str] = field(default_factory=dict)
    # The queries of other sources.
    queries: dict[str, str] = field(default_factory=dict)
    columns: dict[str, str] = field(default_factory=dict)
    assignments: list[str] = field(default_factory=list)

    def parse_sources(self) -> dict[str, Source]:
        """Validate each location, under the name of its option. Queries are chosen later."""
        from pipeline.data.sources.settings import Source

        return {
            key: Source.parse({"location": location, "query": ""}, (f"--{OPTIONS[key]}",))
            for key, location in self.locations.items()
        }
