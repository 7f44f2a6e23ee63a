"""Bytes to text."""

import codecs
import io
from collections.abc import Iterable

import charset_normalizer

from pipeline.errors import RecmillError

_ENCODINGS = ["utf_8", "utf_16", "cp1252", "latin_1"]
_PROBED, _MOST_NULS = 200, 4


def encoding_of(blocks: Iterable[bytes]) -> str:
    """By the first block that is not ASCII, which says nothing."""
    telling = next((block for block in blocks if not block.isascii()), b"")
    found = charset_normalizer.from_bytes(telling, cp_isolation=_ENCODINGS, threshold=100).best()
    return found.encoding if found else "utf_8"


def as_utf8(blocks: Iterable[bytes], encoding: str) -> bytes:
    """With no byte-order mark, and with `\\n` after every line."""
    lines, text = io.IncrementalNewlineDecoder(None, translate=True), io.BytesIO()
    try:
        for part in codecs.iterdecode(blocks, encoding):
            if part[:_PROBED].count("\0") > _MOST_NULS:
                raise RecmillError("it is not plain text")
            text.write(lines.decode(part.replace("\ufeff", "").replace("\0", "")).encode())
    except UnicodeError as error:
        raise RecmillError(f"it is not {encoding} throughout ({error}); set `encoding`") from None
    text.write(b"\n")
    return text.getvalue()
