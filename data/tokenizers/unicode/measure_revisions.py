"""Writes revisions.c: the characters that the tokenizers library classes otherwise than Unicode 14 does.

That library takes its classes from Unicode 8 to 17, depending on the step, so each is found by trying it.
Run this with Python 3.11, whose Unicode is as old as that of the oldest utf8proc and PCRE2 that we support.
"""

import struct
import unicodedata
from collections.abc import Callable
from pathlib import Path

import tokenizers
from tokenizers import Regex, normalizers, pre_tokenizers

CHARACTERS = [chr(code) for code in [*range(0xD800), *range(0xE000, 0x40000), *range(0xE0000, 0xE1000)]]
CATEGORIES = sorted({unicodedata.category(c) for c in CHARACTERS})
NFD, NFKD = normalizers.NFD().normalize_str, normalizers.NFKD().normalize_str


def removed_by(normalizer: normalizers.Normalizer) -> Callable[[str], bool]:
    return lambda c: normalizer.normalize_str(c) == ""


def cuts_into(pieces: int, splitter: pre_tokenizers.PreTokenizer) -> Callable[[str], bool]:
    return lambda c: len(splitter.pre_tokenize_str(f"a{c}a")) == pieces


def is_nonspacing(c: str) -> bool:
    """The test only ever meets decomposed text, so the answer for other characters is free."""
    return STRIPS_ACCENTS(c) if NFD(c) == c else unicodedata.category(c) == "Mn"


def extends_grapheme(c: str) -> bool:
    return unicodedata.category(c) == "Cn" and DROPS_A_GRAPHEME(f"a{c}")


def map_that_drops_a() -> bytes:
    units = [0] * 768
    units[0], units[256 ^ 97], units[512] = 256 << 10, (256 ^ 97 ^ 512) << 10 | 256 | 97, 1 << 31
    return struct.pack("<769I", 4 * len(units), *units) + b"\0"


STRIPS_ACCENTS = removed_by(normalizers.BertNormalizer(False, False, True, False))
DROPS_A_GRAPHEME = removed_by(normalizers.Precompiled(map_that_drops_a()))

# In the order of the bits in unicode.h: how to try each trait, and the categories that usually have it.
TRAITS = [
    (cuts_into(2, pre_tokenizers.WhitespaceSplit()), ("Z",)),
    (cuts_into(3, pre_tokenizers.Punctuation()), ("P",)),
    (cuts_into(3, pre_tokenizers.Digits()), ("N",)),
    (cuts_into(1, pre_tokenizers.Whitespace()), ("L", "M", "Nd", "Nl", "Pc")),
    (removed_by(normalizers.BertNormalizer(True, False, False, False)), ("Cc", "Cf", "Co")),
    (removed_by(normalizers.StripAccents()), ("M",)),
    (is_nonspacing, ("Mn",)),
    (extends_grapheme, ()),
]
INERT = 1 << len(TRAITS)


def inert_characters() -> set[str]:
    """Those that Unicode decomposes, reorders or composes, and the library does not."""
    inert: set[str] = set()
    composed: set[str] = set()
    not_composed: set[str] = set()
    for c in CHARACTERS:
        between_marks = f"\u0345{c}\u0334"
        is_inert = NFKD(between_marks) == between_marks != unicodedata.normalize("NFKD", between_marks)
        if is_inert:
            inert.add(c)
        if len(parts := unicodedata.normalize("NFD", c)) > 1:
            (not_composed if is_inert else composed).update(parts)
    return inert | (not_composed - composed)


def stand_ins() -> dict[str, str]:
    """For each character that patterns would misjudge, an old one of its category and length."""
    everything = "".join(CHARACTERS)
    result: dict[str, str] = {}
    for category in CATEGORIES:
        members = normalizers.Replace(Regex(rf"\P{{{category}}}+"), "").normalize_str(everything)
        old = {len(c.encode()): c for c in reversed(members) if unicodedata.category(c) == category}
        result |= {c: old[len(c.encode())] for c in members if unicodedata.category(c) != category}
    return result | {"\u180e": "\u200b"}  # PCRE2 counts it as a space


def traits_of(c: str) -> int:
    return sum(1 << bit for bit, (has, _) in enumerate(TRAITS) if has(c))


def revisions() -> list[list[int]]:
    inert, stand_in, lower = inert_characters(), stand_ins(), normalizers.Lowercase().normalize_str
    rows: list[list[int]] = []
    for c in CHARACTERS[128:]:
        category = unicodedata.category(c)
        usual = sum(1 << bit for bit, (_, categories) in enumerate(TRAITS) if category.startswith(categories))
        traits = traits_of(c) | (INERT if c in inert else 0)
        to_lower = ord(lower(c)) - ord(c) if lower(c) != c.lower() else 0
        if traits == usual and not to_lower and c not in stand_in:
            continue
        facts = [traits | (INERT if category == "Cn" else 0), ord(stand_in.get(c, "\0")), to_lower]
        if rows and rows[-1][1:] == [ord(c) - 1, *facts]:
            rows[-1][1] += 1
        else:
            rows.append([ord(c), ord(c), *facts])
    return rows


def lines(items: list[str], each: int) -> str:
    return "\n".join("    " + ", ".join(items[i : i + each]) + "," for i in range(0, len(items), each))


def main() -> None:
    assert unicodedata.unidata_version == "14.0.0"
    rows = [f"{{{a:#x}, {b:#x}, {traits}, {old and hex(old)}, {shift}}}" for a, b, traits, old, shift in revisions()]
    Path(__file__).with_name("revisions.c").write_text(f"""\
/* How tokenizers {tokenizers.__version__} classes characters. measure_revisions.py writes this file. */
#include "data/tokenizers/unicode/revisions.h"

/* clang-format off */
const uint8_t ascii_traits[128] = {{
{lines([f"{traits_of(c):2}" for c in CHARACTERS[:128]], 16)}
}};

const revision unicode_revisions[] = {{
{lines(rows, 3)}
}};
/* clang-format on */

const size_t unicode_revision_count = sizeof unicode_revisions / sizeof *unicode_revisions;
""")


if __name__ == "__main__":
    main()
