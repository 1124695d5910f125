import json
import unicodedata

import pytest

from beamscribe import ConfigError
from beamscribe.backend.metrics.normalise import choose_normaliser, lenient_text, spoken_text
from beamscribe.records import Recording


def references(*texts, subset=None):
    return [Recording(id=str(number), sources=(), text=text, subset=subset) for number, text in enumerate(texts)]


def normalised(text):
    return choose_normaliser("auto", references(text))(text)


def test_prose_becomes_words():
    assert spoken_text("\u201cWell-met,\u201d said Zo\u00eb: 'it\u2019s 5!'") == "WELL MET SAID ZOE IT'S 5"


@pytest.mark.parametrize(
    ("written", "spoken"),
    [
        ("Mr. Vale, of the U.S.!", "MISTER VALE OF THE U S"),
        ("In 1984, 2.5% of 1,200", "IN NINETEEN EIGHTY FOUR TWO POINT FIVE PERCENT OF ONE THOUSAND TWO HUNDRED"),
        ("the 21st of 101 per cent", "THE TWENTY FIRST OF ONE HUNDRED ONE PERCENT"),
        ("$1 & $3.50 or $2 million", "ONE DOLLAR AND THREE DOLLARS FIFTY CENTS OR TWO MILLION DOLLARS"),
        ("It\u2019s \u2018Zo\u00eb\u02bcs\u2019 co\u00adop, isn\u00b4t it?", "IT'S ZOE'S COOP ISN'T IT"),
        ("She said <unk> नमस्ते to them", "SHE SAID नमस्ते TO THEM"),
        ("25", "TWENTY FIVE"),
    ],
)
def test_english_is_written_as_it_is_said(written, spoken):
    assert normalised(written) == spoken


@pytest.mark.parametrize(
    ("written", "expected"),
    [
        ("मैं 25 किताबें पढ़ता हूँ।", "मैं 25 किताबें पढ़ता हूँ"),
        ("がっこうで、25人。iPhoneｶﾞｰ", "が っ こ う で 25 人 IPHONE ガ ー"),
        ("ฉันมี", "ฉั น มี"),
        ("안녕하세요, 여러분!", "안녕하세요 여러분"),
        ("Schön, 2,5 % für Dr. Bär.", "SCHÖN 2,5 % FÜR DR BÄR"),
        ("Ich habe 25 Katzen.", "ICH HABE 25 KATZEN"),
        ("J\u2019ai 25 ans\u00a0!", "J'AI 25 ANS"),
        ("Мой 1-й день", "МОЙ 1 Й ДЕНЬ"),
        ("İki güzel kedi", "IKI GÜZEL KEDI"),
    ],
)
@pytest.mark.parametrize("form", ["NFC", "NFD"])
def test_other_languages_keep_their_marks_and_digits(written, expected, form):
    assert normalised(unicodedata.normalize(form, written)) == expected


def test_a_long_text_without_english_words_is_not_english():
    assert normalised("mwalimu anasoma vitabu 25 " * 20).endswith("VITABU 25")


def test_the_references_decide_the_language_for_both_sides():
    german = choose_normaliser("lenient", references("Das ist gut", "25"))
    assert german("the year 25") == "THE YEAR 25"


@pytest.mark.parametrize(("text", "expected"), [("今日は", True), ("नमस्ते", False), ("a day", False)])
def test_it_is_known_whether_characters_are_counted(text, expected):
    assert choose_normaliser("auto", references(text)).counts_characters == expected


@pytest.mark.parametrize(
    ("setting", "subset", "expected"),
    [
        ("auto", "et05_real", "chime"),
        ("auto", "test", "lenient"),
        ("auto", None, "lenient"),
        ("lenient", "dt05_simu", "lenient"),
        ("chime", None, "chime"),
    ],
)
def test_auto_keeps_the_challenges_rule_for_its_own_sets(setting, subset, expected):
    assert choose_normaliser(setting, references("a", subset=subset)).name == expected


def test_an_unknown_normaliser_is_refused():
    with pytest.raises(ConfigError, match="normaliser=strict"):
        choose_normaliser("strict", references("a"))


@pytest.mark.parametrize("english", [True, False])
def test_normalising_twice_changes_nothing(rng, english):
    pieces = [*"aéßİ'\u2019 .,-%$07がｶﾞ日कि\u200d\u0301", "Mr", "<unk>"]
    for _ in range(300):
        once = lenient_text("".join(rng.choice(pieces, 8)), english)
        assert lenient_text(once, english) == once


def test_whispers_normaliser_equals_that_of_transformers_with_openais_spellings(hub_model, rng):
    from transformers.models.whisper.english_normalizer import EnglishTextNormalizer

    spellings = json.loads((hub_model("openai/whisper-tiny") / "normalizer.json").read_bytes())
    theirs = EnglishTextNormalizer(spellings)
    ours = choose_normaliser("whisper", references("a"))
    assert ours("Um, Mr. Vale won't pay twenty-one dollars for colour.") == "mister vale will not pay $21 for color"
    pieces = """the cause kinda sorta dunno gonna it's we've been Dr. uh mm [laughs] (sic) café one two twenty hundred
        thousand and a half point first oh double percent dollars cents 3 1,200 $4.50 1960s , . ?""".split()
    for text in [" ".join(spellings), *(" ".join(rng.choice(pieces, 8)) for _ in range(500))]:
        assert ours(text).split() == theirs(text).split(), text
