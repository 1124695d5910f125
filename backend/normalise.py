"""Text as the language model, the lexicon and the scorer see it."""

import re
import unicodedata

_EVENTS = {"<NOISE>", "<SPOKEN_NOISE>", "<UNK>"}


def scored_words(text: str) -> list[str]:
    """CHiME-4's rule: upper case, without noise and unknown-word marks. Everything else counts as written."""
    return [word for word in text.upper().split() if word not in _EVENTS]


def spoken_text(text: str) -> str:
    """Prose as upper-case words without punctuation, quotation marks or accents."""
    text = " ".join(scored_words(text))
    if not text.isascii():
        text = "".join(
            c for c in unicodedata.normalize("NFKD", text.replace("\u2019", "'")) if not unicodedata.combining(c)
        )
    return " ".join(re.findall(r"[^\W_]+(?:'[^\W_]+)*", text))


NORMALISERS = {"chime": str.upper, "lenient": spoken_text}
"""What is done to both sides before they are scored."""
