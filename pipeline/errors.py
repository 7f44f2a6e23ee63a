"""The one error that users are meant to see."""

from collections.abc import Iterable

# How a process ends for a RecmillError. A crash gives 1, and a mistyped command 2.
EXIT_STATUS = 3
# A run shows each line of a stage's output that starts with this, and otherwise only the last.
WARNING_PREFIX = "Warning: "


class RecmillError(ValueError):
    """A problem that the user can mend. Its message names the cause and needs no traceback."""


class MachineError(RecmillError):
    """The machine is at fault, so the same settings may work later."""


def unknown(kind: str, name: object, valid: Iterable[str]) -> str:
    """Say that `name` is no valid `kind`, and name the nearest one that is."""
    from rapidfuzz import fuzz, process

    names = list(valid)
    nearest = process.extractOne(str(name), names, scorer=fuzz.ratio, processor=str.lower)
    if nearest is None:
        return f"unknown {kind} {name!r}; none is accepted here"
    return f"unknown {kind} {name!r}; did you mean {nearest[0]!r}? (valid: {', '.join(names)})"
