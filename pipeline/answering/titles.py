"""Title search that ignores case, accents, punctuation, word order and stop words.

Titles are normalized to " word word ", so that RE2 patterns find word boundaries in any script.
Normalized words hold only letters, marks and digits, and need no escaping in a pattern.
"""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
from rapidfuzz import process
from rapidfuzz.distance import OSA

# Spelling corrections and partial matches come from this many of the most popular titles.
_POPULAR_COUNT = 50_000
# Each word costs a scan of the candidates, so only the longest ones are used.
_MAX_WORDS = 12
_MAX_CORRECTIONS = 20
# RE2 limits the size of a pattern.
_MAX_QUERY_LENGTH = 200

_ARTICLES = ("the", "a", "an")
_STOP_WORDS = frozenset({*_ARTICLES, "and", "at", "for", "in", "of", "on", "or", "to", "with"})
_ARTICLE = f"(?:{'|'.join(_ARTICLES)})"
_YEAR = r"(?:19|20)\d\d"
_ROMAN = {"2": "ii", "3": "iii", "4": "iv", "5": "v", "6": "vi", "7": "vii", "8": "viii", "9": "ix"}
_NUMERALS = _ROMAN | {roman: digit for digit, roman in _ROMAN.items()}
# Letters that NFKD does not decompose.
_FOLDS = {
    "ß": "ss",
    "æ": "ae",
    "œ": "oe",
    "ø": "o",
    "ł": "l",
    "đ": "d",
    "\u0131": "i",
    "ς": "\u03c3",
}
# Accents, Hebrew and Arabic vowel points, and apostrophes. Other scripts' marks are letters.
_IGNORED = r"[\x{300}-\x{36f}\x{5b0}-\x{5bd}\x{64b}-\x{65f}\x{2019}\x{2bc}]"
# Thai to Myanmar, Khmer and CJK, whose words are not separated by spaces.
_UNSPACED_SCRIPT = re.compile("[\u0e00-\u109f\u1780-\u17ff\u2e80-\u9fff]")

# The similarity of a query word to a title, by how it occurs there.
_WHOLE_WORD, _PREFIX, _CORRECTED, _SUBSTRING = 1.0, 0.8, 0.7, 0.6
# A score is the sum of these, each times a fraction. Only an identical title scores 1.
_WORDS_WEIGHT, _COMPLETE_WEIGHT, _START_WEIGHT, _OPTIONAL_WEIGHT = 0.75, 0.1, 0.06, 0.08
# A number is more likely part of a title ("Apollo 13") than an id.
_ID_SCORE, _NUMERIC_ID_SCORE = 0.995, 0.74


@dataclass(frozen=True)
class _Query:
    """A title must match the `required` words. The `optional` ones only raise its score."""

    required: list[str]
    optional: list[str]
    phrase: str

    @classmethod
    def parse(cls, normalized_text: str) -> "_Query":
        # Initials are one word, or the "a" of "A.I." would be a stop word.
        words = re.sub(r"(?<= [a-z]) (?=[a-z] )", "", normalized_text).split()
        optional = _STOP_WORDS | {word for word in words[1:][-1:] if re.fullmatch(_YEAR, word)}
        required = [word for word in words if word not in optional] or words
        required = sorted(dict.fromkeys(required), key=len, reverse=True)[:_MAX_WORDS]
        has_article = len(words) > 1 and words[0] in _ARTICLES
        return cls(
            required,
            sorted(optional.intersection(words).difference(required)),
            _allow_spaces("".join(words[1:] if has_article else words)),
        )


class Titles:
    """Item codes are in order of popularity, which breaks ties between equal scores."""

    def __init__(self, titles: np.ndarray, ids: pd.Index) -> None:
        self._ids = pc.utf8_lower(pa.array(ids.to_numpy(object), pa.large_string()))
        lowercase = pc.utf8_lower(pa.array(titles, pa.large_string(), from_pandas=True))
        self._lowercase = pc.coalesce(lowercase, self._ids)
        self._normalized = _normalize_text(self._lowercase)
        self._vocabulary = _build_vocabulary(self._normalized[:_POPULAR_COUNT])

    def matches(self, text: str, allowed: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
        """Return the matching codes within the mask `allowed`, best first, and their scores."""
        text = text.encode(errors="replace").decode().strip()
        lowercase = pc.utf8_lower(pa.array([text], pa.large_string()))
        query = _Query.parse(_normalize_text(lowercase)[0].as_py()[: _MAX_QUERY_LENGTH + 2])
        if allowed is None:
            allowed = np.ones(len(self._ids), bool)
        scores = np.zeros(len(allowed))
        if query.required:
            codes, title_scores = self._search_titles(query, allowed)
            scores[codes] = title_scores
        if text:
            is_id = _to_numpy(pc.equal(self._ids, lowercase[0]))
            id_score = _NUMERIC_ID_SCORE if text.isdigit() else _ID_SCORE
            scores[is_id] = scores[is_id].clip(min=id_score)
            scores[_to_numpy(pc.equal(self._lowercase, lowercase[0]))] = 1
        codes = np.flatnonzero(allowed & (scores > 0))
        scores = scores[codes].round(3)
        order = np.argsort(-scores, kind="stable")
        return codes[order], scores[order]

    def _search_titles(self, query: _Query, allowed: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Try the words as typed, then with spelling corrections, then with a third missing."""
        codes = self._find_candidates(query, {}, allowed)
        similarities = _compare_words(self._normalized.take(codes), query, {})
        corrections: dict[str, list[str]] = {}
        if not (similarities == _WHOLE_WORD).all(axis=0).any():
            corrections = self._find_corrections(query.required)
            if corrections:
                codes = self._find_candidates(query, corrections, allowed)
            if not len(codes):
                codes = self._find_partial_matches(query, corrections, allowed)
            similarities = _compare_words(self._normalized.take(codes), query, corrections)
        bonuses = _compute_bonuses(self._normalized.take(codes), query, corrections)
        return codes, _WORDS_WEIGHT * similarities.mean(axis=0) + bonuses

    def _find_candidates(
        self, query: _Query, corrections: dict[str, list[str]], allowed: np.ndarray
    ) -> np.ndarray:
        """Return the codes of the titles that match every required word, or the phrase."""
        titles, codes = self._normalized, np.arange(len(allowed))
        for word in query.required:
            patterns = [*_build_patterns(word, corrections).values(), f" {query.phrase} "]
            mask = _match_pattern(titles, "|".join(patterns))
            titles, codes = titles.filter(mask), codes[mask]
        return codes[allowed[codes]]

    def _find_partial_matches(
        self, query: _Query, corrections: dict[str, list[str]], allowed: np.ndarray
    ) -> np.ndarray:
        """Return the codes of the popular titles that lack at most a third of the words."""
        max_missing = len(query.required) // 3
        codes = np.flatnonzero(allowed[: _POPULAR_COUNT if max_missing else 0])
        missing_counts = np.zeros(len(codes), int)
        for word in query.required:
            pattern = "|".join(_build_patterns(word, corrections).values())
            missing_counts += ~_match_pattern(self._normalized.take(codes), pattern)
            mask = missing_counts <= max_missing
            codes, missing_counts = codes[mask], missing_counts[mask]
        return codes

    def _find_corrections(self, words: list[str]) -> dict[str, list[str]]:
        """Map each word to the vocabulary's other words within its edit distance, if any."""
        corrections = {}
        for word in words:
            # Another digit makes another product, not a misspelling.
            if len(word) < 3 or re.search(r"\d", word):
                continue
            nearest = process.extract(
                word,
                self._vocabulary,
                scorer=OSA.distance,
                score_cutoff=1 if len(word) < 7 else 2,
                limit=None,
            )
            others = [other for other, distance, _ in nearest if distance]
            if len(word) == 3:  # Nearly any three letters are one substitution from some word.
                others = [other for other in others if sorted(other) == sorted(word)]
            if others:
                corrections[word] = others[:_MAX_CORRECTIONS]
        return corrections


def _compare_words(
    titles: pa.Array, query: _Query, corrections: dict[str, list[str]]
) -> np.ndarray:
    """Return the similarity of each required word (row) to each of `titles` (column)."""
    similarities = np.zeros((len(query.required), len(titles)))
    for row, word in zip(similarities, query.required, strict=True):
        for similarity, pattern in _build_patterns(word, corrections).items():
            unmatched = np.flatnonzero(row == 0)
            row[unmatched[_match_pattern(titles.take(unmatched), pattern)]] = similarity
    if len(query.required) > 1:  # "wall e" is all of "Walle".
        similarities[:, _match_pattern(titles, f" {query.phrase} ")] = _WHOLE_WORD
    return similarities


def _compute_bonuses(
    titles: pa.Array, query: _Query, corrections: dict[str, list[str]]
) -> np.ndarray:
    """Reward a title that has no other words, starts with the phrase, or has the optional words."""
    words = [_build_word_pattern(word, corrections) for word in query.required]
    allowed_words = "|".join([*words, *query.optional, query.phrase, _ARTICLE])
    bonuses = _COMPLETE_WEIGHT * _match_pattern(
        titles, f"^(?: (?:{allowed_words}))+(?: {_YEAR})? $"
    )
    bonuses += _START_WEIGHT * _match_pattern(titles, f"^ (?:{_ARTICLE} )?{query.phrase}")
    for word in query.optional:
        bonuses += _OPTIONAL_WEIGHT / len(query.optional) * _match_pattern(titles, f" {word} ")
    return bonuses


def _build_patterns(word: str, corrections: dict[str, list[str]]) -> dict[float, str]:
    """Map each similarity, highest first, to the pattern of the titles that have it for `word`."""
    patterns = {_WHOLE_WORD: f" {_build_word_pattern(word, {})} ", _PREFIX: f" {word}"}
    if word in corrections:
        patterns[_CORRECTED] = f" {_build_word_pattern(word, corrections)} "
    if len(word) >= 3 or _UNSPACED_SCRIPT.search(word):
        patterns[_SUBSTRING] = f"{word}| {_allow_spaces(word)}"
    elif word.isdigit():  # The "87" of "X87".
        patterns[_SUBSTRING] = rf"\D{word}"
    return patterns


def _build_word_pattern(word: str, corrections: dict[str, list[str]]) -> str:
    spellings = {word, _NUMERALS.get(word, word), *corrections.get(word, ())}
    return f"(?:{'|'.join(map(_allow_spaces, sorted(spellings)))})"


def _allow_spaces(word: str) -> str:
    """Return a pattern by which "et" matches "e t", and "spiderman" matches "spider man"."""
    return " ?".join(word)


def _match_pattern(titles: pa.Array, pattern: str) -> np.ndarray:
    return _to_numpy(pc.match_substring_regex(titles, pattern))


def _to_numpy(mask: pa.Array) -> np.ndarray:
    return mask.to_numpy(zero_copy_only=False)


def _normalize_text(lowercase: pa.Array) -> pa.Array:
    is_non_ascii = pc.invert(pc.string_is_ascii(lowercase))
    folded = pc.utf8_lower(pc.utf8_normalize(lowercase.filter(is_non_ascii), "NFKD"))
    folded = pc.replace_substring_regex(folded, _IGNORED, "")
    for letter, replacement in _FOLDS.items():
        folded = pc.replace_substring(folded, letter, replacement)
    text = pc.replace_substring(pc.replace_with_mask(lowercase, is_non_ascii, folded), "'", "")
    # Single spaces are not matched, which saves most of the replacements.
    text = pc.replace_substring_regex(text, r"[^\pL\pM\pN]{2,}|[^\pL\pM\pN ]", " ")
    empty, space = pa.array(["", " "], pa.large_string())
    return pc.binary_join_element_wise(empty, pc.ascii_trim_whitespace(text), empty, space)


def _build_vocabulary(titles: pa.Array) -> list[str]:
    """Return the words of `titles`, and their first two joined, as "spiderman" is typed."""
    words = pc.list_flatten(pc.ascii_split_whitespace(titles))
    pairs = pc.extract_regex(titles, rf"^ (?:{_ARTICLE} )?(?P<pair>\S+ \S+)").drop_null()
    joined = pc.replace_substring(pairs.field("pair"), " ", "")
    vocabulary = pc.unique(pa.concat_arrays([words, joined]))
    return vocabulary.filter(pc.match_substring_regex(vocabulary, r"^\D{3,}$")).to_pylist()
