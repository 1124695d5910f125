import numpy as np
import pytest
from pyroomacoustics.experimental import measure_rt60
from scipy import fft, signal

from beamscribe.data.simulation.arrays import TABLET, draw_array
from beamscribe.data.simulation.mixture import Recipe, draw_recipe, render
from beamscribe.data.simulation.noise import NoiseSource, PlainNoise
from beamscribe.data.simulation.rooms import (
    Ranges,
    Room,
    RoomBank,
    compute_responses,
    diffuse_mixing,
    draw_room,
    make_diffuse,
)
from beamscribe.data.simulation.scene import Acoustics, render_utterance
from beamscribe.data.simulation.singing import sing
from beamscribe.data.storage.clips import Clips


@pytest.mark.parametrize("rt60", [0.25, 0.7])
def test_rooms_have_the_reverberation_asked_for(rt60):
    room = Room(
        size=np.array([6, 5, 3.0]),
        rt60=rt60,
        mics=TABLET + np.array([[2], [2], [1]]),
        sources=np.array([[4, 3.5, 1.5]]),
    )
    response = signal.sosfilt(signal.butter(4, 2000, fs=16000, output="sos"), compute_responses(room).whole[0, 0])
    assert measure_rt60(response, 16000, decay_db=30) == pytest.approx(rt60, rel=0.2)


def test_an_rt60_of_zero_leaves_only_the_direct_sound(rng):
    room = draw_room(rng, TABLET, Ranges(rt60=(0, 0), distance=(1, 2)))
    energy = compute_responses(room).whole[0] ** 2
    distances = np.linalg.norm(room.mics.T - room.sources[0], axis=1)
    is_direct = np.abs(np.arange(energy.shape[1]) - energy.argmax(1)[:, None]) <= 40
    np.testing.assert_allclose(energy.sum(1, where=is_direct), energy.sum(1), rtol=0.01)
    np.testing.assert_allclose(np.diff(energy.argmax(1)), np.diff(distances) / 343 * 16000, atol=1)


def test_random_rooms_hold_their_talker_and_array(rng):
    for _ in range(200):
        room = draw_room(rng, draw_array(rng, 4), Ranges())
        points = np.vstack([room.mics.T, room.sources])
        assert (points > 0).all()
        assert (points < room.size).all()
        assert np.linalg.norm(room.sources[0] - room.mics.mean(1)) < 4.3


def test_diffuse_noise_has_the_coherence_of_an_isotropic_field(rng):
    spectra = fft.rfft(rng.standard_normal((2, 2**18), np.float32))
    field = fft.irfft(make_diffuse(spectra, diffuse_mixing(TABLET[:, [0, 2, 4]])))
    freqs, cross = signal.csd(*field, 16000, nperseg=128)
    np.testing.assert_allclose(
        (cross / signal.welch(field[0], 16000, nperseg=128)[1]).real[2:], np.sinc(2 * freqs[2:] * 0.2 / 343), atol=0.08
    )


def test_mixtures_have_their_snr_and_level_and_repeat_by_seed(rng):
    dry = np.pad(rng.normal(size=48000), (0, 4000))
    rooms = RoomBank(2, 3)
    noises = NoiseSource(Clips.of([rng.normal(size=9000)]), Clips.of([rng.normal(size=70000)]))
    high = signal.butter(8, 100, "highpass", fs=16000, output="sos")
    for seed in range(8):
        mixture = render(Recipe(responses=rooms[seed % 2], channels=3, snr=5, level=-30, seed=seed), dry, noises)
        speech, noise = (signal.sosfilt(high, x).std() for x in (mixture.speech, mixture.noise))
        assert 20 * np.log10(speech / noise) == pytest.approx(5, abs=0.5)
        assert 20 * np.log10(mixture.audio.std()) == pytest.approx(-30, abs=0.01)
    first, second = (render(draw_recipe(np.random.default_rng(1), rooms, 2, (0, 9), 0), dry, noises) for _ in range(2))
    np.testing.assert_array_equal(first.audio, second.audio)


@pytest.mark.parametrize("apart", [-30, 0, 20])
def test_a_second_talker_keeps_their_level_against_the_first(rng, apart):
    first = np.pad(rng.normal(size=16000), (0, 48000))
    second = np.pad(rng.normal(size=16000), (32000, 16000)) * 10 ** (apart / 20)
    recipe = Recipe(responses=RoomBank(1, 3)[0], channels=3, snr=5)
    mixture = render(recipe, first, NoiseSource(Clips.of([rng.normal(size=9000)]), None), second)
    before, after = np.split(mixture.speech, 2, 1)
    assert 20 * np.log10(after.std() / before.std()) == pytest.approx(apart, abs=3)
    assert (mixture.early - mixture.second)[:, 32000:].std() < 0.05 * mixture.second[:, 32000:].std()


def test_song_is_periodic_whatever_it_is_made_from(rng):
    def periodicity(frame):
        correlation = signal.correlate(frame, frame)[len(frame) - 1 :]
        return correlation[16:220].max() / correlation[0]

    whisper = rng.normal(size=20000)
    song = sing(rng, whisper, 48000)
    assert len(song) == 48000
    assert np.median([periodicity(frame) for frame in song.reshape(-1, 800)]) > 0.3 > periodicity(whisper[:800])


def test_clips_are_decoded_once_and_loop(tmp_path):
    (tmp_path / "a").write_text("a")
    Clips.cached(tmp_path, [tmp_path / "a"], lambda: [np.ones(2), np.array([1, 2, 4.0])])
    clips = Clips.cached(tmp_path, [tmp_path / "a"], lambda: pytest.fail("decoded again"))
    np.testing.assert_allclose(clips.loop(1, 5, 6), [1, 0.25, 0.5, 1, 0.25, 0.5], atol=1e-4)


def test_every_microphone_hears_a_bang_in_diffuse_noise(rng):
    bangs = rng.normal(size=160000) * np.where(np.arange(160000) < 1600, 1, 1e-3)
    recipe = Recipe(responses=RoomBank(1, 4)[0], channels=4, snr=0, point_noises=0)
    noises = PlainNoise(Clips.of([bangs]))
    noise = render_utterance(Acoustics(recipe.responses), recipe, rng.normal(size=160000), noises).noise
    levels = 20 * np.log10(np.diff(noise, prepend=0).reshape(4, -1, 4000).std(2))
    loud = levels.max(0) > levels.max() - 10
    assert np.ptp(levels[:, loud], axis=0).max() < 10
