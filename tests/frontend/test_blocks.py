import numpy as np
import pytest
import torch

from beamscribe.frontend.blocks import BlockFrontend
from beamscribe.frontend.chain import Frontend
from beamscribe.frontend.turns import Turns


@pytest.mark.parametrize("size", [999, 64000, 10**7])
def test_pieces_join_into_the_input_however_it_arrives(scene, size):
    audio = torch.from_numpy(np.tile(np.pad(scene[:2], ((0, 0), (0, 9000))), 2))
    audio = torch.cat([audio, torch.from_numpy(np.tile(scene[:2], 7))], 1)
    pieces = list(BlockFrontend(Frontend(None), Turns(longest=8))(audio.split(size, 1), 2))
    assert [p.start for p in pieces] == np.cumsum([0] + [len(p.audio) for p in pieces[:-1]]).tolist()
    assert max(len(p.audio) for p in pieces) < 8.3 * 16000
    torch.testing.assert_close(torch.cat([p.audio for p in pieces]), audio[0])


def test_a_change_of_talker_is_cut_in_the_pause_and_one_talker_is_not(scene):
    audio = torch.from_numpy(
        np.hstack([scene, scene[::-1], scene[[2, 1, 0, 5, 4, 3]] * [[1], [-1], [1], [-1], [1], [-1]]])
    )
    ends = np.array(Turns()(audio.float())) / 16000
    assert ends == pytest.approx(np.arange(1, 4) * scene.shape[1] / 16000, abs=0.5)


def test_each_talker_gets_a_filter_of_their_own(pipeline, scene, si_sdr):
    second = scene * np.float32([[1], [-1], [1], [-1], [1], [-1]])
    joined = pipeline.enhance(np.hstack([scene, second]), 16000).audio
    for half, audio in zip(np.split(joined, 2), (scene, second), strict=True):
        assert si_sdr(half, pipeline.enhance(audio, 16000).audio) > 12


def test_digital_silence_stays_silent_and_changes_nothing_after_it(pipeline, scene):
    output = pipeline.enhance(np.pad(scene, ((0, 0), (50 * 16000, 0))), 16000).audio
    assert not output[: 50 * 16000].any()
    np.testing.assert_allclose(output[50 * 16000 :], pipeline.enhance(scene, 16000).audio, atol=1e-6)
