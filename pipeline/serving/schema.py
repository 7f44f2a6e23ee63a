"""The bodies of the service's requests and answers, with their limits."""

from itertools import islice
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from pipeline.answering.answers import Explanation
from pipeline.data.limits import MAX_ID_LENGTH, MAX_TITLE_LENGTH

LARGEST_K = 1000
LONGEST_HISTORY = 5000
LONGEST_LIST = 100_000
LONGEST_SEARCH = 200
MOST_CANDIDATES = 1000
MOST_CONDITIONS = 50
MOST_PAIRS = 10_000
MOST_REQUESTS = 200
MOST_BATCH_ITEMS = 20_000

Text = Annotated[str, Field(max_length=MAX_ID_LENGTH)]
Id = Text | int
K = Annotated[int, Field(ge=1, le=LARGEST_K)]


def _up_to(length: int) -> Any:
    """It stops at the first fault, since listing a million would stall the service."""
    return Field(max_length=length, fail_fast=True)


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _has_few_fields(cls, given: Any) -> Any:
        """So many cannot all be known, and the first few are enough to refuse it by."""
        if isinstance(given, dict) and len(given) > MOST_CONDITIONS:
            return dict(islice(given.items(), MOST_CONDITIONS))
        return given

    def given(self) -> dict[str, Any]:
        """A null is as good as a field that is left out."""
        return self.model_dump(exclude_unset=True, exclude_none=True)


class Range(Body):
    min: float | None = None
    max: float | None = None


Value = Text | float | bool
Condition = Value | Annotated[list[Value], _up_to(1000)] | Range


class Filtered(Body):
    where: Annotated[dict[Text, Condition], _up_to(MOST_CONDITIONS)] | None = None


class Ruled(Filtered):
    exclude: Annotated[list[Id], _up_to(LONGEST_LIST)] | None = None
    diversity: Annotated[float, Field(ge=0, le=1)] | None = None


class Listed(Ruled):
    k: K | None = Field(None, description="10, if it is not given.")
    allow: Annotated[list[Id], _up_to(LONGEST_LIST)] | None = None


class Personal(Ruled):
    user: Id | None = None
    history: Annotated[list[Id], _up_to(LONGEST_HISTORY)] | None = None
    context: Annotated[dict[Text, Id], _up_to(MOST_CONDITIONS)] | None = None
    genres: Annotated[list[Id], _up_to(MOST_CONDITIONS)] | None = None
    explain: bool | None = None


class Request(Listed, Personal):
    pass


class Batch(Body):
    requests: Annotated[list[Request], _up_to(MOST_REQUESTS)]

    @model_validator(mode="after")
    def _asks_for_little(self) -> Self:
        if sum(request.k or 10 for request in self.requests) > MOST_BATCH_ITEMS:
            raise ValueError(f"the `k` of the `requests` add up to over {MOST_BATCH_ITEMS:,}")
        return self


class Candidates(Personal):
    candidates: Annotated[list[Id], _up_to(MOST_CANDIDATES)]


class Likeness(Listed):
    item: Id


class Search(Filtered):
    text: str = Field(max_length=LONGEST_SEARCH)
    k: K | None = None


class User(Body):
    user: Id
    k: K | None = None


class Pair(Body):
    user: Id
    item: Id
    time: Annotated[str, Field(max_length=64)] | float | None = None


class Pairs(Body):
    pairs: Annotated[list[Pair], _up_to(MOST_PAIRS)]


class Problem(BaseModel):
    error: str


class Label(BaseModel):
    name: str | None
    version: str | None
    variant: str | None
    data_hash: str | None


class Labelled(BaseModel):
    model: Label


class Entry(BaseModel):
    id: str
    title: Annotated[str, Field(max_length=MAX_TITLE_LENGTH)] | None


class Reason(Entry):
    weight: float


class Item(Entry):
    score: float
    because: list[Reason] = Field(default_factory=list, description="Only with `explain`.")


class Suggestions(BaseModel):
    items: list[Item]
    source: str
    unknown: dict[str, list[str]]
    explanation: Explanation | None
    unranked: list[str]


class Answer(Suggestions, Labelled):
    pass


class Answers(Labelled):
    answers: list[Suggestions]


class Matches(Labelled):
    items: list[Item]


class History(Labelled):
    items: list[Entry]
    total: int = Field(description="The length of the user's whole history.")


class Prediction(BaseModel):
    user: str
    item: str
    rating: float
    fallback: bool


class Predictions(Labelled):
    predictions: list[Prediction]


class About(Labelled):
    kind: str
    age_seconds: float
    items: int
    withheld: int
    rules_version: str = Field(description="Changes whenever the set of withheld items does.")
    rates: bool
    attributes: dict[str, list[str] | None] = Field(
        description="Each category's commonest values, and null for each number."
    )
    refused: dict[str, str]
