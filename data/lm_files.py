"""Pronouncing dictionaries."""

import re
from collections.abc import Collection
from pathlib import Path

from ..errors import InputError
from .checkpoint import ASSETS
from .text import read_lines

CMUDICT = ASSETS / "cmudict.txt.gz"


def read_dictionary(path: Path, phones: Collection[str]) -> dict[str, list[tuple[str, ...]]]:
    """Upper-case words and their pronunciations, from lines such as `read(2) R IY1 D`.

    Stress is dropped, except that unstressed AH is its own phone, AX.
    """
    dictionary: dict[str, list[tuple[str, ...]]] = {}
    for line in read_lines(path):
        entry = line.partition(" #")[0].upper().split()
        if entry[0].startswith((";;;", "#")):
            continue
        sounds = tuple("AX" if phone == "AH0" else phone.rstrip("012") for phone in entry[1:])
        if not sounds or not all(phone in phones for phone in sounds):
            raise InputError(f"{path}: '{line}' is not a word followed by ARPAbet phones, such as 'read R IY1 D'.")
        known = dictionary.setdefault(re.sub(r"\(\d+\)$", "", entry[0]), [])
        if sounds not in known:
            known.append(sounds)
    return dictionary
