import numpy as np
import pytest
import torch

from beamscribe.frontend.diarisation.change_points import ChangePoints
from beamscribe.frontend.diarisation.vad import SpeechDetector
from beamscribe.frontend.enhancement.blocks import BlockEnhancer
from beamscribe.frontend.enhancement.enhancer import EnhancedWindow, Frontend
from beamscribe.frontend.enhancement.filters import ReferenceMicrophone
from beamscribe.frontend.networks.masks import UnetMasks
from beamscribe.frontend.prepare.selection import MicrophoneSelector
from beamscribe.frontend.stft import stft
from beamscribe.frontend.windows import Window


def enhance(frontend, audio, size):
    select = MicrophoneSelector(detector=SpeechDetector(load_network=UnetMasks().eval, threshold=1), check=False)
    enhancer = BlockEnhancer(frontend=frontend, change_points=ChangePoints(longest=8), select=select)
    return list(enhancer(Window(microphones=part) for part in audio.split(size, 1)))


@pytest.mark.parametrize("size", [999, 64000, 10**7])
def test_blocks_join_into_the_input_however_it_arrives(scene, size):
    audio = torch.from_numpy(np.tile(np.pad(scene[:2], ((0, 0), (0, 9000))), 2))
    audio = torch.cat([audio, torch.from_numpy(np.tile(scene[:2], 7))], 1)
    blocks = enhance(Frontend(ReferenceMicrophone()), audio, size)
    assert [block.start for block in blocks] == np.cumsum([0] + [len(block.audio) for block in blocks[:-1]]).tolist()
    assert max(len(block.audio) for block in blocks) < 8.3 * 16000
    torch.testing.assert_close(torch.cat([block.audio for block in blocks]), audio[0])


def test_each_block_fades_in_from_the_one_before(scene):
    class Numbering:
        """Fills each block with its number."""

        count = 0
        reentrant = False

        def process_selection(self, window, selection):
            self.count += 1
            return EnhancedWindow(audio=torch.full((window.samples,), float(self.count)), wideband=None, reference=0)

    first, second, *_ = enhance(Numbering(), torch.from_numpy(np.tile(scene[:2], 2)), 64000)
    assert first.audio.unique().tolist() == [1]
    torch.testing.assert_close(second.audio[:513], torch.linspace(1, 2, 514)[1:])


@pytest.fixture
def talkers(voice, second_voice):
    """The speech of three turns by two talkers, (turn, sample), equally long and equally loud."""
    samples = min(len(voice), len(second_voice))
    return np.stack([speech[:samples] * voice.std() / speech.std() for speech in (voice, second_voice, voice)])


@pytest.fixture
def turns(talkers, rng):
    """Each turn from a place of its own, (turn, channel, sample), at 5 dB SNR."""
    places = [(0, 4, -3, 6), (0, -5, 2, -1), (0, 1, 7, -6)]
    images = [[np.roll(speech, delay) for delay in delays] for speech, delays in zip(talkers, places, strict=True)]
    return images + rng.normal(scale=0.56 * talkers.std(), size=np.shape(images))


SPEECH = slice(14000, 90000)  # of each turn; a long pause may become a block of its own


def test_a_change_of_talker_is_cut_and_one_talker_is_not(turns):
    ends = ChangePoints()(torch.from_numpy(np.hstack(turns)).float())
    starts = np.arange(3) * turns.shape[2]
    first_blocks = np.searchsorted(ends, starts + SPEECH.start).tolist()
    last_blocks = np.searchsorted(ends, starts + SPEECH.stop).tolist()
    assert first_blocks == last_blocks
    assert len(set(first_blocks)) == 3


def test_each_talker_gets_a_filter_of_their_own(pipeline, turns, talkers, si_sdr):
    def quality(output, speech):
        return max(si_sdr(output[SPEECH], np.roll(speech, delay)[SPEECH]) for delay in range(-7, 8))

    joined = pipeline.enhance(np.hstack(turns), 16000).audio
    for part, mixture, speech in zip(np.split(joined, 3), turns, talkers, strict=True):
        alone = pipeline.enhance(mixture, 16000).audio
        assert quality(part, speech) > quality(alone, speech) - 1.5
        assert quality(part, speech) > 12


def test_digital_silence_stays_silent_and_changes_nothing_after_it(pipeline, scene):
    output = pipeline.enhance(np.pad(scene, ((0, 0), (50 * 16000, 0))), 16000).audio
    assert not output[: 50 * 16000].any()
    np.testing.assert_allclose(output[50 * 16000 :], pipeline.enhance(scene, 16000).audio, atol=1e-6)


@pytest.mark.parametrize("noise", ["hiss", "hum"])
def test_a_steady_background_keeps_its_level_from_block_to_block(pipeline, voice, rng, noise):
    speech = np.pad(voice, (0, 24 * 16000))
    time = np.arange(len(speech)) / 16000
    source = rng.normal(size=len(time)) if noise == "hiss" else np.sin(2 * np.pi * 120 * time) ** 3
    source *= 0.3 * voice.std() / source.std()
    mixture = np.stack([np.roll(speech, delay) + np.roll(source, -2 * delay) for delay in (0, 2, 5, 3)])
    mixture += rng.normal(scale=0.01 * voice.std(), size=mixture.shape)
    pause = pipeline.enhance(mixture, 16000).audio[-23 * 16000 :]
    assert np.ptp(20 * np.log10(pause.reshape(23, -1).std(1))) < 6


def test_noise_free_speech_on_an_array_is_not_distorted(pipeline, second_voice, si_sdr):
    delays = 0.1 / 343 * np.cos(np.arange(6) * np.pi / 3 + 0.4)
    spectrum = np.fft.rfft(second_voice)
    turns = np.fft.rfftfreq(len(second_voice), 1 / 16000) * delays[:, None]
    images = np.fft.irfft(spectrum * np.exp(-2j * np.pi * turns), len(second_voice))
    output = pipeline.enhance(images, 16000).audio
    assert pipeline.frontend.dereverb.benefit(stft(torch.from_numpy(images).float()), 5) < 0.5
    assert max(si_sdr(output, image) for image in images) > 20


def test_the_number_of_threads_does_not_change_the_blocks(pipeline, turns, threads):
    def enhanced(count):
        threads(count)
        window = Window(microphones=torch.from_numpy(np.hstack(turns * [[[1], [1], [3], [1]]])).float())
        return list(pipeline.offline.enhancer([window]))

    for alone, together in zip(enhanced(1), enhanced(2), strict=True):
        assert alone.reference == together.reference
        assert (alone.audio - together.audio).norm() < 0.02 * alone.audio.norm()  # bfloat16 rounds by thread
