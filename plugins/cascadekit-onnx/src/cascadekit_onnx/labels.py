"""Finds the code of each label as Python does, which forgives case, spaces and the like."""

import re
import unicodedata
import warnings
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from cascadekit import Array, Columns, DataError, DataWarning
from cascadekit_onnx.errors import ExportError
from cascadekit_onnx.graph import Tensor

UNSEEN = -1.0
# Texts that may stand for a gap. Python is asked which of them do, in each column.
_GAP_MARKS = ("n/a", "N/A", "N/a", "#N/A", "NA", "NaN", "nan", "NULL", "null", "<NA>")
_NOT_LISTED = -3.0
# In the syntax of RE2, which ONNX prescribes.
_PADDING = r"[\s\v\p{Z}]*"
_SEPARATOR = r"[\s_\xa0]"
# Past about this many characters, RE2 runs out of the memory that it allows itself.
_LONGEST_PATTERN = 12_000


def python_codes(columns: Columns, name: str, labels: Sequence[Any]) -> Array:
    """Return the codes that Python gives these labels."""
    try:
        with warnings.catch_warnings(action="ignore", category=DataWarning):
            return columns.encode(name, pd.Series(labels, dtype=object))
    except DataError as error:
        raise ExportError(f"The labels of column {name!r} cannot be told apart. {error}") from error


def codes_of_numbers(columns: Columns, name: str, cells: Tensor) -> Tensor:
    """Return the codes of a category whose levels are numbers or truth values."""
    levels = np.array(columns.levels[name], dtype=float)
    if levels.tolist() != list(columns.levels[name]):
        raise ExportError(
            f"Column {name!r} has labels with more digits than a double. Fit with them as text."
        )
    codes = np.arange(len(levels), dtype=float)
    found = cells.look_up(levels, codes, UNSEEN)
    is_fraction = levels % 1 != 0
    if is_fraction.any():
        # A fraction is still its level after a trip through single precision.
        rounded, first = np.unique(levels[is_fraction].astype(np.float32), return_index=True)
        near = cells.astype(np.float32).astype(float)
        found = (found < 0).where(near.look_up(rounded, codes[is_fraction][first], UNSEEN), found)
    return (cells.isnan() | cells.isinf()).where(cells, found)


def codes_of_texts(columns: Columns, names: list[str], cells: Tensor) -> Tensor:
    """Return the codes of texts that have a row for each of `names`. An empty text is a gap."""
    graph = cells.graph
    listed: dict[str, float] = {}
    groups: list[_Spellings] = []
    gaps = []
    # With its column's number before each text, one table serves all columns.
    prefixes = [f"{number}:" for number in range(len(names))]
    for prefix, name in zip(prefixes, names, strict=True):
        if "" in columns.levels[name]:
            raise ExportError(
                f"Column {name!r} has an empty label, which in the file stands for a gap. "
                "Rename that label, and fit again."
            )
        texts = [*map(str, columns.levels[name]), *_GAP_MARKS]
        codes = python_codes(columns, name, texts)
        listed |= {prefix + text: code for text, code in zip(texts, codes, strict=True)}
        listed[prefix] = np.nan
        groups += _spellings(columns, name, prefix)
        gaps.append(_gap_marks(columns, name, prefix))
    keys = graph.op("StringConcat", np.array(prefixes)[:, None], cells)
    found = keys.look_up(listed, list(listed.values()), _NOT_LISTED)

    # Patterns are slow, so they see only the cells that the table lacks: usually none.
    is_unlisted = found.equals(_NOT_LISTED)

    def by_patterns() -> Tensor:
        places = is_unlisted.op("NonZero", dtype=np.int64).op("Transpose")
        texts = keys.op("GatherND", places)
        codes = _matched(texts, groups)
        for marks, code in gaps:
            codes = _matches(texts, marks).where(code, codes)
        return found.op("ScatterND", places, codes)

    return graph.when(is_unlisted, by_patterns, found)


class _Spellings(NamedTuple):
    """Patterns for some levels of the column with this prefix, by code."""

    prefix: str
    patterns: dict[float, str]

    def any_of(self, codes: Iterable[float]) -> str:
        return _padded(self.prefix, [self.patterns[code] for code in codes])


def _padded(prefix: str, patterns: Iterable[str]) -> str:
    return f"{prefix}{_PADDING}(?:{'|'.join(patterns)}){_PADDING}"


def _matches(texts: Tensor, pattern: str) -> Tensor:
    return texts.op("RegexFullMatch", pattern=pattern, dtype=bool)


def _matched(texts: Tensor, groups: list[_Spellings]) -> Tensor:
    """Return the code of the level that each text is another spelling of, or else `UNSEEN`."""
    graph = texts.graph
    unseen = texts.equals("").where(UNSEEN, UNSEEN)
    if not groups:
        return unseen
    # Most of these texts are new labels, which one match for each group shows.
    is_known = graph.concat([_matches(texts, one.any_of(one.patterns)) for one in groups], axis=0)
    return graph.when(
        is_known, lambda: graph.op("Max", *(_code_in(one, texts) for one in groups)), unseen
    )


def _code_in(group: _Spellings, texts: Tensor) -> Tensor:
    """A match says only yes or no, so the levels are numbered, and a match finds each bit."""
    graph = texts.graph
    codes = list(group.patterns)
    bits = 2 ** np.arange(len(codes).bit_length())
    answers = [
        _matches(texts, group.any_of(code for at, code in enumerate(codes, 1) if at & bit))
        for bit in bits
    ]
    numbers = bits[None] @ graph.concat(answers, axis=0).astype(float).reshape(len(bits), -1)
    # Patterns that overlapped could give any number.
    by_number = np.full(2 * bits[-1], UNSEEN)
    by_number[1 : len(codes) + 1] = codes
    return graph.constant(by_number).take(numbers.reshape(-1).astype(np.int64), axis=0)


def _spellings(columns: Columns, name: str, prefix: str) -> list[_Spellings]:
    """Return patterns for the other spellings of each level, in groups that RE2 can take."""
    texts = list(map(str, columns.levels[name]))
    # Python forgives less where that would confuse two levels, so it is asked about each.
    padded = python_codes(columns, name, [f" {text}  " for text in texts])
    loosened = python_codes(columns, name, [f"_{text}" for text in texts])
    groups: list[_Spellings] = []
    room = 0
    for code, text in enumerate(texts):
        forms = []
        if padded[code] == code:
            forms.append(_as_files_write(text.strip()))
        if loosened[code] == code:
            forms.append(_loosely(text.strip()))
        if not forms:
            continue
        pattern = "|".join(forms)
        if len(pattern) > room:
            groups.append(_Spellings(prefix, {}))
            room = _LONGEST_PATTERN
        groups[-1].patterns[code] = pattern
        room -= len(pattern)
    return groups


def _gap_marks(columns: Columns, name: str, prefix: str) -> tuple[str, float]:
    """Return a pattern for the marks of a gap, and their code: in some columns they are labels."""
    levels = {str(level).strip() for level in columns.levels[name]}
    marks = [mark for mark in ("", *_GAP_MARKS) if mark not in levels]
    [code] = python_codes(columns, name, [f" {marks[-1]} "])
    return _padded(prefix, map(_literal, marks)), code


def _as_files_write(text: str) -> str:
    """Match what a text may become in a file: `TRUE`, `3.0`, or a day with its midnight."""
    if text.lower() in ("true", "false"):
        return f"(?i:{text})"
    if whole := re.fullmatch(r"(-?\d+)(\.0)?", text):
        return _literal(whole[1]) + r"(?:\.0| 00:00:00)?"
    return _literal(text.removesuffix(" 00:00:00")) + "(?: 00:00:00)?"


def _loosely(text: str) -> str:
    """Match a text in any case, with any spaces and underscores, and with a closing point."""
    # Between digits, one space or a comma matters: "1 2" is not "12", and "1,2" is "1.2".
    text = re.sub(r"(?<=\d)[ _](?=\d)", "|", unicodedata.normalize("NFC", text))
    text = re.sub(r"(?<=\d),(?=\d)", ".", text)
    text = re.sub(r"(?<=\w)\.$", "", re.sub(r"[\s_]", "", text))
    pattern = f"{_SEPARATOR}*"
    for before, own, after in zip(f" {text}", text, f"{text[1:]} ", strict=False):
        part = _literal(own, folded=True) + f"{_SEPARATOR}*"
        if own.isdecimal() and after.isdecimal():
            part = f"{own}(?:{_SEPARATOR}{{2,}})?"
        elif before.isdecimal() and own == "." and after.isdecimal():
            pattern = pattern.removesuffix(f"{_SEPARATOR}*")
            part = rf"(?:,|{_SEPARATOR}*\.{_SEPARATOR}*)"
        elif before.isdecimal() and own == "|" and after.isdecimal():
            pattern = pattern.removesuffix(f"{_SEPARATOR}*")
            part = rf"(?:[ _]|{_SEPARATOR}*\|{_SEPARATOR}*)"
        pattern += part
    if text[-1:].isalnum():
        pattern += rf"(?:\.{_SEPARATOR}*)?"
    return f"(?i:{pattern})"


def _literal(text: str, folded: bool = False) -> str:
    """Match a text as it is, or with its accents as characters of their own."""
    forms = {unicodedata.normalize(form, text) for form in ("NFC", "NFD")}
    if folded and not text.isascii():
        forms.add(unicodedata.normalize("NFKC", text).casefold())
    escaped = [
        "".join(one if one.isalnum() else rf"\x{{{ord(one):x}}}" for one in form)
        for form in sorted(forms)
    ]
    return escaped[0] if len(escaped) == 1 else f"(?:{'|'.join(escaped)})"
