import pytest
import torch

from beamscribe.backend.pretrained.loops import find_loop, without_loops
from beamscribe.backend.pretrained.parakeet.repair import decode_with_care
from beamscribe.records import Word

STEP = 8000  # samples of a word and the pause after it


def spoken(count):
    """Return a tone for each word, whose pitch gives its number, with short pauses between them."""
    times = torch.arange(6400) / 16000
    tones = [torch.sin(2 * torch.pi * 100 * (number + 5) * times) for number in range(count)]
    return torch.cat([part for tone in tones for part in (tone, torch.zeros(STEP - len(tone)))])


def read(waveform):
    """Recognise what `spoken` made, wherever it is cut."""
    frames = waveform.unfold(0, 160, 160)
    loud = frames.std(1) > 0.6 * frames.std(1).max()
    numbers = torch.where(loud, torch.fft.rfft(frames).abs().argmax(1) - 5, -1)
    values, counts = numbers.unique_consecutive(return_counts=True)
    runs = zip(values.tolist(), counts.tolist(), counts.cumsum(0).tolist(), strict=True)
    return [Word(f"w{n}", (end - length) / 100, end / 100, 0.95) for n, length, end in runs if n >= 0 and length > 20]


def mended(recognise, waveform):
    return decode_with_care(lambda waveforms: list(map(recognise, waveforms)), [waveform])[0]


def words_of(text, seconds=0.4, confidence=0.95):
    return [Word(word, index * seconds, (index + 1) * seconds, confidence) for index, word in enumerate(text.split())]


SPEECH = spoken(20)
FAULTS = {
    "skips the middle": lambda words: words[:4] + words[15:],
    "stops early": lambda words: words[:6],
    "gives nothing": lambda words: [],
    "loops": lambda words: words[:5] + [Word("w5", word.start, word.end, 0.99) for word in words[5:]],
}


@pytest.mark.parametrize("fault", FAULTS)
def test_lost_words_come_back_at_their_times(fault):
    words = mended(lambda piece: FAULTS[fault](read(piece)) if len(piece) == len(SPEECH) else read(piece), SPEECH)
    assert [word.text for word in words] == [f"w{number}" for number in range(20)]
    assert [word.start for word in words] == pytest.approx([number / 2 for number in range(20)], abs=0.02)


@pytest.mark.parametrize(("count", "in_a_hurry", "tries_again"), [(4, True, False), (4, False, True), (20, True, True)])
def test_in_a_hurry_only_a_long_waveform_with_doubtful_words_is_tried_again(count, in_a_hurry, tries_again):
    calls = []

    def decode(waveforms):
        calls.extend(waveforms)
        return [words_of(f"guess{len(calls)}", confidence=0.3) for _ in waveforms]

    assert decode_with_care(decode, [spoken(count)], in_a_hurry) == [[]]
    assert (len(calls) > 3) == tries_again  # the first decoding is confirmed by two more


def test_right_words_and_a_long_pause_cost_no_second_decoding():
    calls = []
    waveform = torch.cat([spoken(4), torch.zeros(48000), spoken(4)])
    assert len(mended(lambda piece: calls.append(piece) or read(piece), waveform)) == 8
    assert len(calls) == 1


@pytest.mark.parametrize(
    ("answers", "kept"),
    [
        (["Yeah.", "", "Well,"], []),
        (["Uh", "Uh", "Uh"], []),
        (["Alone.", "alone", "Alone,"], ["Alone."]),
    ],
)
def test_a_doubtful_word_is_kept_only_if_it_comes_again(rng, answers, kept):
    remaining = iter(answers)
    words = mended(lambda _: words_of(next(remaining), confidence=0.6), torch.randn(16000))
    assert [word.text for word in words] == kept


@pytest.mark.parametrize("waveform", [torch.zeros(32000), torch.ones(32000), torch.arange(500.0), torch.zeros(0)])
def test_silence_and_clicks_are_not_decoded(waveform):
    assert mended(lambda _: words_of("thank you"), waveform) == []


def test_a_loop_is_found_whatever_its_case_and_punctuation():
    assert find_loop(words_of("so A little bit, a little bit a little bit. end")) == (slice(1, 10), 3)


def test_a_few_repeats_are_no_loop():
    assert find_loop(words_of("no no no I said I said that")) is None


@pytest.mark.parametrize(("seconds", "count"), [(0.4, 8), (0.05, 2)])
def test_only_a_loop_that_a_talker_could_say_is_kept(seconds, count):
    assert len(without_loops(words_of("one two " * 4, seconds), keep_plausible=True)) == count
