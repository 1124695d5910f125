"""No turn is lost, and what is left out is named."""

import io
import logging

import numpy as np
import pytest
import soundfile
from scipy import signal

from beamscribe.backend.metrics.wer import count_errors
from beamscribe.backend.recogniser import OneAtATime, Recogniser
from beamscribe.data.audio.sources import Samples
from beamscribe.pipelines.request import Request
from beamscribe.records import Hypothesis, Word


@pytest.fixture(scope="module")
def dialogue(voice, second_voice):
    """Two talkers in turn, (talker, sample), at one level, and the samples of each turn."""
    turns = [speech * 0.04 / speech.std() for speech in (voice, second_voice, voice)]
    talkers = np.hstack([np.outer(np.arange(2) == index % 2, turn) for index, turn in enumerate(turns)])
    ends = np.cumsum([len(turn) for turn in turns])
    return talkers, [slice(end - len(turn), end) for turn, end in zip(turns, ends, strict=True)]


def hiss(audio, decibels, rng):
    return audio + rng.normal(scale=0.04 * 10 ** (decibels / 20), size=audio.shape)


def decibels_kept(output, speech):
    """How much of the speech the output holds, at the delay at which it holds the most."""
    return 20 * np.log10(np.abs(signal.correlate(output, speech)).max() / (speech @ speech))


CHANNEL_EACH = {
    "call with digital silence": lambda talkers, rng: talkers,
    "call with hiss": lambda talkers, rng: hiss(talkers, -35, rng),
    "lapels": lambda talkers, rng: hiss(talkers + 0.056 * np.roll(talkers[::-1], 60, 1), -45, rng),
    "a third who never speaks": lambda talkers, rng: hiss(np.vstack([talkers, 0 * talkers[0]]), -35, rng),
}


@pytest.mark.parametrize("kind", CHANNEL_EACH)
def test_with_a_channel_per_person_every_turn_is_kept_and_no_channel_is_a_fault(pipeline, dialogue, rng, kind):
    talkers, turns = dialogue
    result = pipeline.enhance(CHANNEL_EACH[kind](talkers, rng), 16000)
    assert min(decibels_kept(result.audio[turn], talkers.sum(0)[turn]) for turn in turns) > -5
    assert [fault for fault in result.dropped if fault.channel <= 2] == []


def test_a_short_reply_over_the_other_side_of_a_call_is_kept(pipeline, voice, second_voice, rng):
    call = np.stack([voice, 0 * voice])
    call[1, 40000:52000] = second_voice[16000:28000]
    output = pipeline.enhance(hiss(call, -35, rng), 16000).audio
    assert decibels_kept(output, call[0]) > -2
    assert decibels_kept(output, call[1]) > -2


def test_a_remote_talker_beside_an_array_is_kept(pipeline, dialogue, rng):
    (near, remote), turns = dialogue
    audio = hiss(np.stack([*(np.roll(near, delay) for delay in (0, 3, -2, 5)), remote]), -20, rng)
    result = pipeline.enhance(audio, 16000)
    assert min(decibels_kept(result.audio[turn], (near + remote)[turn]) for turn in turns) > -2
    assert result.dropped == ()


def test_a_stream_keeps_both_sides_of_a_call(pipeline, dialogue, rng):
    talkers, (*turns, last) = dialogue
    talkers = talkers[:, : last.start]
    stream = pipeline.stream(2, words=False)
    output = np.concatenate([stream.push(hiss(talkers, -35, rng)).audio, stream.finish().audio])
    assert min(decibels_kept(output[turn], talkers.sum(0)[turn]) for turn in turns) > -2


@pytest.mark.parametrize(("decibels", "band"), [(-25, None), (-35, None), (-20, (300, 3400))])
def test_a_quiet_talker_between_loud_ones_is_not_taken_for_noise(pipeline, dialogue, rng, second_said, decibels, band):
    (loud, quiet), turns = dialogue
    if band:
        quiet = signal.sosfilt(signal.butter(6, band, "bandpass", fs=16000, output="sos"), quiet)
    quiet = quiet * 10 ** (decibels / 20)
    audio = hiss(loud + quiet, decibels - 20, rng)
    assert decibels_kept(pipeline.enhance(audio, 16000).audio[turns[1]], quiet[turns[1]]) > -2
    words = [word.text for word in pipeline.transcribe(audio, 16000).words if turns[1].start < 16000 * word.end]
    assert count_errors(second_said, " ".join(words[: len(second_said.split())])).wer < 50


def test_speech_without_words_is_named_with_its_times(pipeline, voice, caplog):
    first_seconds = OneAtATime(lambda waveform: [Hypothesis((Word("A", 0.0, 1.5, 1.0), Word("B", 1.5, 3.0, 1.0)))])
    with caplog.at_level(logging.INFO, "beamscribe"):
        list(pipeline.offline.process([Samples(audio=voice, rate=16000)], first_seconds, Request(words=True)))
    (notice,) = caplog.messages
    assert notice.startswith("audio: found no words in what sounds like speech: 3.0 to 6.")


def test_speech_with_its_words_gives_no_notice(pipeline, scene, caplog):
    with caplog.at_level(logging.INFO, "beamscribe"):
        pipeline.transcribe(scene, 16000)
    assert caplog.messages == []


def test_the_gain_against_clipping_is_reported(pipeline, voice, caplog):
    quiet = pipeline.enhance(voice, 16000)
    with caplog.at_level(logging.INFO, "beamscribe"):
        loud = pipeline.enhance(voice * 9.9 / np.abs(quiet.audio).max(), 16000)
    assert (quiet.gain, loud.gain) == (0, pytest.approx(-20, abs=0.1))
    assert caplog.messages == ["audio: lowered the output by 20.0 dB to keep it from clipping."]


def test_a_file_object_gives_what_its_samples_give(pipeline, scene):
    file = io.BytesIO()
    soundfile.write(file, scene[:2].T, 16000, "FLOAT", format="WAV")
    np.testing.assert_array_equal(pipeline.enhance(file).audio, pipeline.enhance(scene[:2], 16000).audio)


def test_a_recogniser_that_shuns_the_post_filter_gets_the_noise_that_it_would_remove(pipeline, voice, rng):
    class Listener(Recogniser):
        def recognise(self, waveforms, best=1):
            (self.heard,) = waveforms
            return [[Hypothesis(())]]

    class Robust(Listener):
        shuns_postfilter = True

    noisy = hiss(voice * 0.04 / voice.std(), -5, rng).astype(np.float32)
    recognisers = Listener(), Robust()
    for recogniser in recognisers:
        list(pipeline.offline.process([Samples(audio=noisy[None], rate=16000)], recogniser, Request(words=True)))
    filtered, unfiltered = (np.std(recogniser.heard.numpy() - noisy) / noisy.std() for recogniser in recognisers)
    assert unfiltered < 0.1 < 0.3 < filtered
