import numpy as np
import pytest
from scipy import signal

import beamscribe


def dropout(channel, rng):
    channel[40000:] = 0


def recovery(channel, rng):
    channel[:40000] *= 1e-3


def crackle(channel, rng):
    in_burst = np.repeat(rng.random(len(channel)) < 0.3, 800)[: len(channel)]
    channel += np.where(in_burst, rng.normal(scale=2 * channel.std(), size=len(channel)), 0)


def covered(channel, rng):
    channel[:] = signal.sosfilt(signal.butter(2, 300, fs=16000, output="sos"), channel) / 4


def empty(channel, rng):
    channel[:] = 0


def constant(channel, rng):
    channel[:] = 0.3


def junk(channel, rng):
    channel[:] = rng.uniform(-1, 1, len(channel))


def nearly_dead(channel, rng):
    channel[:] = rng.normal(scale=channel.std() / 100, size=len(channel))


def hiss_from_half_way(channel, rng):
    channel[40000:] = rng.normal(scale=channel.std() / 2, size=len(channel) - 40000)


@pytest.mark.parametrize("rows", [[0, 1, 2, 3, 4, 5], [3, 4]], ids=["six", "two"])
@pytest.mark.parametrize(
    "damage", [dropout, recovery, crackle, covered, empty, constant, junk, nearly_dead, hiss_from_half_way]
)
def test_a_broken_microphone_is_named_and_left_out(pipeline, scene, rng, si_sdr, damage, rows):
    audio = scene[rows]
    broken = rng.integers(2)
    damage(audio[broken], rng)
    result = pipeline.enhance(audio, 16000)
    assert {fault.channel for fault in result.dropped} == {broken + 1}
    if damage in (dropout, recovery):
        span = (2.5, scene.shape[1] / 16000) if damage is dropout else (0, 2.5)
        assert (result.dropped[0].start, result.dropped[-1].end) == pytest.approx(span, abs=0.1)
    assert si_sdr(result.audio, pipeline.enhance(np.delete(audio, broken, 0), 16000).audio) > 25


def test_junk_beside_a_nearly_dead_channel(pipeline, scene, rng):
    audio = scene[:4].copy()
    junk(audio[0], rng)
    nearly_dead(audio[1], rng)
    result = pipeline.enhance(audio, 16000)
    assert [fault.channel for fault in result.dropped] == [1, 2]
    assert result.reference in (3, 4)


def test_the_one_microphone_that_works_throughout_is_kept_when_most_cut_out_together(pipeline, scene):
    audio = scene[:4].copy()
    audio[1:, 30000:50000] = 0
    result = pipeline.enhance(audio, 16000)
    assert {(fault.channel, fault.reason) for fault in result.dropped} == {(n, "dropout") for n in (2, 3, 4)}


def test_mono_saved_as_stereo_is_one_microphone(pipeline, scene):
    result = pipeline.enhance(scene[[0, 0]], 16000)
    assert [(fault.channel, fault.reason) for fault in result.dropped] == [(2, "duplicate")]
    np.testing.assert_allclose(result.audio, pipeline.enhance(scene[0], 16000).audio, atol=1e-6)


def test_a_usb_arrays_extra_channels_are_left_out(pipeline, scene):
    processed = beamscribe.load("postfilter.floor=0", "postfilter.strength=2").enhance(scene, 16000).audio
    result = pipeline.enhance(np.vstack([processed, scene[2:], processed[::-1]]), 16000)
    assert {fault.channel for fault in result.dropped} == {1, 6}


@pytest.mark.parametrize("channels", [2, 6])
def test_unlike_but_healthy_microphones_are_kept(pipeline, scene, rng, channels):
    audio = scene[:channels].copy()
    audio[0] = -0.1 * signal.lfilter([1, -0.7], 1, audio[0])
    audio[1] += rng.normal(scale=audio[1].std() / 5, size=audio.shape[1])
    assert pipeline.enhance(audio, 16000).dropped == ()
