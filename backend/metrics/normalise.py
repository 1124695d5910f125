"""Text as the language model, the lexicon and the scorer see it."""

import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache

import regex

from ...errors import InputError, SettingError
from ...records import Recording
from .english import is_english, spell_out, unify_variants

_EVENTS = {"<NOISE>", "<SPOKEN_NOISE>", "<UNK>"}
# whisper-normalizer rewrites these words too, which OpenAI's code, and so published figures, leave alone.
_NOT_WHISPERS = ("kinda", "sorta", "dunno", "cause")
_CHIME_SETS = {f"{part}_{kind}" for part in ("tr05", "dt05", "et05") for kind in ("real", "simu")}

# Stand-ins for an apostrophe, the Turkish capital of "i", and the space of no width.
_PLAIN_FORMS = str.maketrans(dict.fromkeys("\u2018\u2019\u02bc\u2032\u00b4", "'") | {"\u0130": "I", "\u200b": " "})
_INVISIBLE = regex.compile(r"\p{Default_Ignorable_Code_Point}")
_LATIN_ACCENTS = regex.compile(r"(?<=\p{Latin})\p{M}+")
# Ideographs, kana with its long-vowel mark, and the letters of Thai, Lao, Khmer and Burmese.
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\u30fc\p{Line_Break=Complex_Context}]"
_UNSPACED_CHARACTER = regex.compile(rf"[{_UNSPACED}&&[\p{{L}}\p{{N}}]]\p{{M}}*", regex.V1)
_WORD = regex.compile(r"[\p{L}\p{N}](?:[\p{L}\p{N}\p{M}]|'(?=[\p{L}\p{N}])|(?<=\d)[.,](?=\d))*|[%&\p{Sc}]")


def scored_words(text: str) -> list[str]:
    """Split a text by CHiME-4's rule: upper case, without noise and unknown-word marks, and otherwise as written."""
    return [word for word in unicodedata.normalize("NFC", text.upper()).split() if word not in _EVENTS]


def verbatim_text(text: str) -> str:
    """Join the words that CHiME-4 scores."""
    return " ".join(scored_words(text))


def spoken_text(text: str) -> str:
    """Turn English prose into upper-case words without punctuation, quotation marks or accents."""
    text = verbatim_text(text)
    if not text.isascii():
        decomposed = unicodedata.normalize("NFKD", text.replace("\u2019", "'"))
        text = "".join(character for character in decomposed if not unicodedata.combining(character))
    return " ".join(re.findall(r"[^\W_]+(?:'[^\W_]+)*", text))


TOKENISERS = {"plain": spoken_text, "verbatim": verbatim_text}
"""What training takes to be the words of a text."""


def lenient_text(text: str, english: bool = True) -> str:
    """Drop case and punctuation, and make each character of a script without spaces a word of its own.

    English also loses its accents, and has its numbers, signs and titles written as they are said. In other
    languages, marks tell words apart, and so they stay.
    """
    text = _plain_characters(text)
    if not english:
        return " ".join(_WORD.findall(text))
    if not text.isascii():
        text = unicodedata.normalize("NFC", _LATIN_ACCENTS.sub("", unicodedata.normalize("NFD", text)))
    return unify_variants([word for word in _WORD.findall(spell_out(text)) if word[0].isalnum()])


def _plain_characters(text: str) -> str:
    """Give each character one form, in upper case, and put spaces round those that count alone."""
    if not text.isascii():
        text = unicodedata.normalize("NFC", text)
        text = unicodedata.normalize("NFKC", _INVISIBLE.sub("", text.translate(_PLAIN_FORMS)))
        text = _UNSPACED_CHARACTER.sub(r" \g<0> ", text)
    return verbatim_text(text.replace("`", "'"))


def whisper_text(text: str) -> str:
    """Apply Whisper's English normaliser, which writes numbers as digits, expands contractions and drops fillers."""
    try:
        return " ".join(_whisper_normaliser()(text).split())
    except (AssertionError, ValueError, OverflowError) as error:
        raise InputError(f"'{text[:60]}' has a number that normaliser=whisper cannot read. Choose another.") from error


@cache
def _whisper_normaliser() -> Callable[[str], str]:
    from whisper_normalizer.english import EnglishTextNormalizer

    normaliser = EnglishTextNormalizer()
    for word in _NOT_WHISPERS:
        normaliser.replacers.pop(rf"\b{word}\b", None)
    return normaliser


@dataclass(frozen=True, kw_only=True)
class Normaliser:
    """What is done to both the references and the hypotheses before they are aligned."""

    name: str  # chime, lenient or whisper
    english: bool = True
    counts_characters: bool = False  # whether the references hold a script without spaces

    def __call__(self, text: str) -> str:
        if self.name == "whisper":
            return whisper_text(text)
        return verbatim_text(text) if self.name == "chime" else lenient_text(text, self.english)


def choose_normaliser(setting: str, references: Sequence[Recording]) -> Normaliser:
    """Resolve the `normaliser` setting. `auto` is `chime` for CHiME-4's sets, and `lenient` for anything else.

    The language is judged once, from all the references, so that every system and both sides are treated alike.
    """
    if setting not in ("auto", "chime", "lenient", "whisper"):
        raise SettingError(f"normaliser={setting}: must be one of auto, chime, lenient, whisper.")
    if setting == "whisper":
        return Normaliser(name="whisper")
    is_chime = all(recording.subset in _CHIME_SETS for recording in references)
    if setting == "chime" or (setting == "auto" and is_chime):
        return Normaliser(name="chime")
    text = lenient_text(" ".join(recording.text or "" for recording in references), english=False)
    return Normaliser(
        name="lenient",
        english=is_english(text.split()),
        counts_characters=_UNSPACED_CHARACTER.search(text) is not None,
    )
