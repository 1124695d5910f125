import itertools

import numpy as np
import pytest
from scipy import signal

from beamscribe.data.simulation.mixture import Recipe
from beamscribe.data.simulation.noise import PlainNoise
from beamscribe.data.simulation.rooms import Responses, diffuse_mixing
from beamscribe.data.simulation.scene import Acoustics, Scene, render_utterance
from beamscribe.data.storage.clips import Clips

MICROPHONES = np.array([[0, 0.2], [0, 0], [0, 0]])


def room(whole):
    return Acoustics(Responses(whole=whole.astype(np.float32), early=whole, mixing=diffuse_mixing(MICROPHONES)))


def recipe(acoustics, **settings):
    return Recipe(responses=acoustics.responses, channels=2, **{"snr": 0} | settings)


@pytest.fixture
def reverberant(rng):
    return room(rng.normal(size=(2, 2, 2048)) * np.exp(-np.arange(2048) / 400))


def noise_of(scene, noises, blocks):
    return np.hstack(list(itertools.islice(scene.noise(noises), blocks)))


def test_blocks_give_the_plain_convolution(reverberant, rng):
    scene = Scene(reverberant, recipe(reverberant))
    response = scene.carry(np.eye(1, 500, 400)[0], range(1), 3000)  # with the microphones' colouring
    dry = rng.normal(size=3 * reverberant.hop + 77)
    expected = signal.fftconvolve(dry[None], response)[:, 400 : 400 + len(dry)]
    assert np.std(scene.carry(dry, range(1), len(dry)) - expected) < 0.01 * expected.std()


def test_a_walking_talker_passes_from_one_place_to_the_next(rng):
    apart = room(np.eye(2)[:, :, None] * np.eye(1, 1024))  # each microphone hears one place
    scene = Scene(apart, recipe(apart, positions=2, point_noises=0))
    dry = rng.normal(size=40000)
    whole_way, standing = (scene.carry(dry, range(2), len(dry), walk) for walk in [(0, 1), (1, 1)])
    np.testing.assert_allclose(whole_way[1], standing[1] * np.linspace(0, 1, len(dry)), atol=0.02)
    assert not standing[0].any()


def test_noise_runs_on_from_block_to_block(reverberant):
    tone = PlainNoise(Clips.of([np.sin(np.arange(16000) * 2 * np.pi * 1003 / 16000)]))
    noise = noise_of(Scene(reverberant, recipe(reverberant)), tone, 4)
    envelope = np.abs(
        signal.hilbert(signal.sosfilt(signal.butter(2, [950, 1050], "band", fs=16000, output="sos"), noise))
    )
    np.testing.assert_allclose(envelope[:, 2000:-2000] / np.median(envelope, 1)[:, None], 1, atol=0.1)


@pytest.mark.parametrize("share", [0.2, 0.8])
def test_diffuse_noise_has_its_share(rng, share):
    together = room(np.full((2, 2, 1), 5.0) * np.eye(1, 1024))  # a point noise is fully coherent
    hiss = PlainNoise(Clips.of([rng.normal(size=400000)]))
    noise = noise_of(Scene(together, recipe(together, diffuse_gain=10 * np.log10(share / (1 - share)))), hiss, 4)
    coherence = signal.coherence(*noise, 16000, nperseg=64)[1]
    assert np.sqrt(coherence[16:].mean()) == pytest.approx(1 - share, abs=0.05)


def test_an_utterance_has_its_level_and_its_snr_over_all_frequencies(reverberant, rng):
    rumble = PlainNoise(Clips.of([np.sin(np.arange(16000) * 2 * np.pi * 30 / 16000)]))
    mixture = render_utterance(reverberant, recipe(reverberant, snr=7), rng.normal(size=16000), rumble)
    assert 20 * np.log10(mixture.speech.std() / mixture.noise.std()) == pytest.approx(7, abs=0.001)
    assert 20 * np.log10(mixture.audio.std()) == pytest.approx(-26, abs=0.05)
