"""The echo canceller and the search for playback, on their own."""

import numpy as np
import pytest
import soxr
import torch
from scipy import signal

from beamscribe.frontend.prepare.echo.canceller import LATENCY, RECORDING, Cancelled, EchoCanceller, Pace
from beamscribe.frontend.prepare.echo.playback import PlaybackFinder
from beamscribe.frontend.prepare.echo.remover import EchoRemover

RATE = 16000
CPU = torch.device("cpu")
SAMPLES = 9 * RATE


@pytest.fixture(scope="module")
def far(voice):
    """Playback that lasts for 7 s."""
    return np.pad(0.05 / voice.std() * np.resize(voice, 7 * RATE), (0, SAMPLES - 7 * RATE))


@pytest.fixture(scope="module")
def near(second_voice):
    """A talker who interrupts at 5 s, 10 dB under the echo."""
    return np.pad(0.016 / second_voice.std() * np.resize(second_voice, 4 * RATE), (5 * RATE, 0))


def through_room(sound, rng, delay=0):
    response = rng.normal(scale=0.015, size=4000) * np.exp(-np.arange(4000) / 600)
    response[0] = 1
    return signal.fftconvolve(np.pad(sound, (delay, 0)), response)[: len(sound)]


def noisy(audio, rng):
    return audio + rng.normal(scale=3e-4, size=np.shape(audio))


def tensor(rows):
    return torch.tensor(np.atleast_2d(rows), dtype=torch.float32)


def cancel(microphones, playback, pace=RECORDING):
    microphones, playback = tensor(microphones), tensor(playback)
    canceller = EchoCanceller(len(microphones), len(playback), pace, CPU)
    output = Cancelled.joined([canceller.push(microphones, playback), canceller.finish()])
    return output.microphones.numpy(), canceller.delay


def fall(before, after):
    return 10 * np.log10(np.sum(before**2) / np.sum(after**2))


ECHOES = {
    "at once": lambda far, rng: (through_room(far, rng), far),
    "a second late": lambda far, rng: (through_room(far, rng, RATE), far),
    "distorted": lambda far, rng: (through_room(np.tanh(5 * far) / 5, rng, 700), far),
    "on another clock": lambda far, rng: (soxr.resample(through_room(far, rng, 700), 1, 1.0001)[:SAMPLES], far),
    "in stereo": lambda far, rng: (
        through_room(far, rng, 700) + through_room(np.roll(far, RATE), rng, 720),
        np.stack([far, np.roll(far, RATE)]),
    ),
}


@pytest.mark.parametrize("kind", ECHOES)
def test_echo_alone_falls_by_30_decibels_and_an_interruption_is_kept(far, near, rng, si_sdr, kind):
    echo, playback = ECHOES[kind](far, rng)
    (output,), _ = cancel(noisy(echo + near, rng), playback)
    alone = slice(0, 5 * RATE)
    both = slice(5 * RATE, 7 * RATE)
    assert fall(echo[alone], output[alone]) > 30
    assert si_sdr(output[both], near[both]) > 12
    assert abs(fall(near[both], output[both])) < 1


@pytest.mark.parametrize(
    ("pace", "delay", "first"), [(RECORDING, 900, 0), (RECORDING, 5000, 0), (Pace(), 900, 0), (Pace(), 5000, 72000)]
)
def test_a_change_of_path_or_of_delay_is_followed(far, rng, pace, first, delay):
    echo = np.where(np.arange(SAMPLES) < 3 * RATE, through_room(far, rng, 800), -through_room(far, rng, delay))
    (output,), found = cancel(noisy(echo, rng)[: 7 * RATE], far[: 7 * RATE], pace)
    assert fall(echo[first:], output[first:]) > 25
    assert found == pytest.approx(delay / RATE, abs=0.01)


def test_playback_that_no_microphone_hears_changes_nothing(far, near, rng):
    microphones = noisy(np.stack([near, near]), rng).astype(np.float32)
    output, delay = cancel(microphones, far)
    np.testing.assert_array_equal(output, microphones)
    assert delay is None


@pytest.mark.parametrize("gain", [1e-4, 1e3])
def test_the_output_scales_with_the_microphones(far, near, rng, si_sdr, gain):
    microphone = noisy(through_room(far, rng, 500) + near, rng)[4 * RATE : 7 * RATE]
    (expected,), _ = cancel(microphone, far[4 * RATE : 7 * RATE])
    (output,), _ = cancel(gain * microphone, far[4 * RATE : 7 * RATE])
    assert fall(expected, output / gain - expected) > 30


@pytest.mark.parametrize("samples", [0, 1, 255, 2048, 2817])
def test_input_of_any_length_comes_out_as_long(rng, samples):
    assert cancel(*rng.normal(size=(2, 1, samples)), Pace())[0].shape == (1, samples)


def test_a_stream_finds_its_playback_however_it_is_cut(far, rng):
    played = np.pad(far[: 3 * RATE], (RATE, 0))
    audio = tensor([played, *(noisy(through_room(played, rng, 1000), rng) for _ in range(2))])
    outputs = []
    for cuts in ([], sorted(rng.integers(0, 4 * RATE, 60))):
        remover = EchoRemover(3, [0, 1, 2], None, Pace(patience=1.5), CPU)
        outputs.append(Cancelled.joined([*map(remover.push, audio.tensor_split(cuts, 1)), remover.finish()]))
    whole, cut = outputs
    assert remover.playback == (0,)
    assert torch.equal(whole.microphones, cut.microphones)
    assert fall(audio.numpy(), whole.microphones.numpy()) > 30
    assert fall(played, whole.playback[0].numpy() - played) > 30


@pytest.fixture
def late_starter(voice, rng):
    """Three microphones. For 3 s, the first is gated and dry, so that it passes for playback."""
    talker = 0.05 / voice.std() * np.resize(voice, 20 * RATE)
    reverberant = through_room(through_room(talker, rng), rng)
    audio = noisy([through_room(reverberant, rng, lag) for lag in (0, 3, 6)], rng)
    audio[0, : 3 * RATE] = np.pad(talker[RATE // 4 : 3 * RATE], (RATE // 4, 0))
    return tensor(audio)


def test_a_stream_takes_back_a_microphone_that_passed_for_playback(late_starter):
    remover = EchoRemover(3, [0, 1, 2], None, Pace(), CPU)
    first = remover.push(late_starter[:, : 3 * RATE])
    assert remover.playback == (0,)
    output = Cancelled.joined([first, remover.push(late_starter[:, 3 * RATE :]), remover.finish()])
    assert remover.playback == ()
    assert torch.equal(output.microphones[:, 14 * RATE :], late_starter[:, 14 * RATE :])


def test_a_microphone_that_has_worked_is_not_taken_for_playback_by_one_stretch(late_starter):
    finder = PlaybackFinder(3, in_step=False)
    finder.listen(late_starter[:, 3 * RATE :])
    finder.listen(late_starter[:, : 3 * RATE])
    assert playback_among(late_starter[:, : 3 * RATE].numpy()) == (0,)
    assert finder.playback == ()


def test_a_stream_without_patience_is_never_more_than_a_step_behind(far, rng):
    remover = EchoRemover(2, [0], [1], Pace(), CPU)
    audio = tensor([noisy(through_room(far, rng, 1000), rng), far])[:, : 16 * 2048 + LATENCY]
    steps = audio.tensor_split(list(range(2048 + LATENCY, audio.shape[1], 2048)), 1)
    assert [remover.push(step).microphones.shape[1] for step in steps] == [2048] * 16


def test_an_array_passes_through_at_once(scene):
    output = EchoRemover(6, [1, 3], None, Pace(), CPU).push(tensor(scene))
    np.testing.assert_array_equal(output.microphones, scene[[1, 3]])


def playback_among(rows):
    finder = PlaybackFinder(len(rows), in_step=False)
    finder.listen(tensor(rows))
    return finder.playback


@pytest.mark.parametrize("kind", ECHOES)
def test_playback_is_found_beside_one_microphone(far, near, rng, kind):
    echo, playback = ECHOES[kind](far, rng)
    rows = np.vstack([noisy(echo + near, rng), playback])
    assert playback_among(rows) == tuple(range(1, len(rows)))


NO_PLAYBACK = {
    "lapels": lambda a, b, rng: noisy([a + 0.1 * through_room(b, rng, 70), b + 0.1 * through_room(a, rng, 70)], rng),
    "a lapel and a microphone on the table": lambda a, b, rng: noisy(
        [a + 0.05 * through_room(b, rng, 90), through_room(a, rng, 50) + through_room(b, rng, 50)], rng
    ),
    "a lapel in a quiet room, on the only talker": lambda a, b, rng: noisy([3 * a, through_room(a, rng, 80)], rng),
    "a microphone that cuts out": lambda a, b, rng: (
        noisy([through_room(a + b, rng, lag) for lag in (0, 40)], rng) * [np.arange(len(a)) > 2 * RATE, np.ones(len(a))]
    ),
    "a call": lambda a, b, rng: np.stack([a, b]),
    "a call with echo on the line": lambda a, b, rng: np.stack([a, 3 * b + 0.1 * np.roll(a, 3000)]),
    "microphones out of step": lambda a, b, rng: np.stack(
        [through_room(a + b + rng.normal(scale=0.003, size=len(a)), rng, lag) for lag in (0, 8000)]
    ),
}


@pytest.mark.parametrize("kind", NO_PLAYBACK)
def test_a_person_is_not_taken_for_playback(far, near, rng, kind):
    assert playback_among(NO_PLAYBACK[kind](far, near, rng)) == ()
