"""The most that recmill takes in. Past a limit it refuses before it has done the work."""

from pipeline.errors import RecmillError

# In characters. Ingestion and the HTTP schema share these, so a request accepts every stored id.
MAX_ID_LENGTH = 1000
MAX_TITLE_LENGTH = 1000

# One line of a text file, after decompression.
MAX_LINE_BYTES = 16 * 2**20

REMEDY = "export a shorter period, fewer users or fewer columns, or see docs/scaling.md"

LIMITS = {
    "bytes": 8 * 10**9,
    "bytes of xlsx": 200 * 10**6,
    "files": 20_000,
    "columns": 2000,
    "rows": 200 * 10**6,
}


def check_size(what: object, count: int, unit: str) -> None:
    if count > LIMITS[unit]:
        raise RecmillError(
            f"{what} has over {LIMITS[unit]:,} {unit}, the most that recmill reads at once; "
            + REMEDY
        )
