import numpy as np
import pytest
import torch
from torch.testing import assert_close

from beamscribe.backend.wrbn.adaptation.cmllr import estimate
from beamscribe.backend.wrbn.adaptation.codes import CODE, Injection
from beamscribe.backend.wrbn.adaptation.dcode import Dcode
from beamscribe.backend.wrbn.adaptation.gmm import Mixtures
from beamscribe.backend.wrbn.adaptation.ivector import Ivectors
from beamscribe.backend.wrbn.adaptation.monitor import entropy_per_token, m_measure, tree_search
from beamscribe.backend.wrbn.adaptation.warp import valley, warp_matrix
from beamscribe.backend.wrbn.features import LogMel
from beamscribe.backend.wrbn.network import Wrbn
from beamscribe.frontend.networks.layers import ForwardOptions


def test_cmllr_inverts_a_planted_affine_map(rng):
    mixtures = Mixtures(12, 2, 3)
    states = torch.randint(12, (20000,))
    x = 3 * torch.randn(12, 3)[states] + torch.randn(20000, 3)
    mixtures.fit(x, states)
    scale = torch.eye(3) + 0.3 * torch.randn(3, 3)
    offset = torch.randn(3)
    found = estimate(x @ scale.T + offset, states, mixtures, 0, 6)
    assert_close(found[:, :3] @ scale, torch.eye(3), atol=0.03, rtol=0)
    assert_close(found[:, :3] @ offset + found[:, 3], torch.zeros(3), atol=0.06, rtol=0)


def test_codes_start_without_effect_and_survive_utterance_statistics(rng):
    network = Wrbn("phones", [8, 8, 8], 1, 3, 16, 16, 1, 16, 0, 0).eval()
    features = torch.randn(1, 40, 80)
    injection = Injection({"blocks.0.first_norm": 16, "lstm_norm": 16})

    def output():
        return network(features, ForwardOptions(shifts=injection(torch.randn(1, CODE))))[0]

    assert_close(output(), network(features, ForwardOptions())[0])
    injection.output.data.normal_()
    assert (output() - output()).abs().max() > 0.05


def test_dcodes_have_unit_length_and_lean_on_the_nearest_speakers(rng):
    model = Dcode({"lstm_norm": 4}, 7, 40, True).eval()
    statistics = model.statistics(torch.randn(14, 50, 80) + torch.randn(14, 1, 80))
    model.calibrate(statistics, torch.arange(14) // 2)
    for own in (0, 0.5, 1):
        assert_close(model.code(statistics, own).norm(dim=1), torch.ones(14))
    assert_close(model.code((statistics[0][:1], torch.eye(7)[3:4]), 0), model.codes[3:4])


def test_ivectors_tell_voices_apart_and_no_frames_give_zero(rng):
    model = Ivectors({"lstm_norm": 4}, 4)
    voices = torch.randn(5, 1, 80).repeat_interleave(6, 0) / 2
    model.fit([torch.randn(30, 200, 80) + voices])
    codes = model.code(model.statistics(torch.randn(30, 200, 80) + voices))
    assert ((codes @ codes.T).fill_diagonal_(-1).argmax(1) // 6).tolist() == (torch.arange(30) // 6).tolist()
    assert not model.code((torch.zeros(1, 4), torch.zeros(1, 4, 20))).any()


def test_the_m_measure_of_constant_and_of_alternating_posteriors():
    posteriors = torch.tensor([[0.9, 0.1], [0.1, 0.9]])
    assert m_measure(posteriors[[0] * 9]) == 0
    assert m_measure(posteriors[:0]) == 0
    assert m_measure(posteriors) == pytest.approx(1.6 * np.log(9))


def test_entropy_per_token_ignores_silence_and_counts_doubt_about_blanks():
    either_token = [0, 0.5, 0.5]
    token_or_blank = [0.5, 0.5, 0]
    silence = [[1, 0, 0]] * 9
    assert entropy_per_token(torch.tensor([either_token, *silence]).log()) == pytest.approx(np.log(2))
    assert entropy_per_token(torch.tensor([token_or_blank, *silence]).log()) == pytest.approx(2 * np.log(2))


def test_a_warp_moves_a_tone_back_to_its_band(rng):
    log_mel = LogMel()
    phase = 2 * np.pi * torch.arange(1600) / 16000
    for hertz, factor in rng.uniform([300, 0.65], [4000, 1.6], (30, 2)):
        original, raised = (log_mel(torch.sin(phase * hertz * scale))[5] for scale in (1, factor))
        assert abs((warp_matrix(factor) @ raised).argmax() - original.argmax()) <= 1
        assert_close(warp_matrix(factor).sum(1), torch.ones(80))
    assert_close(warp_matrix(1), torch.eye(80), atol=1e-4, rtol=0)


def test_the_valley_of_a_parabola_is_found_within_the_limits(rng):
    for lowest in rng.uniform(-5.4, 5.4, 30):
        assert valley(lambda steps, lowest=lowest: (steps - lowest) ** 2, 6) == pytest.approx(lowest)
    assert valley(lambda steps: steps, 6) == -6
    assert valley(lambda steps: 1, 6) == valley(lambda steps: np.nan, 6) == 0


def test_the_tree_search_finds_the_best_of_an_additive_score(rng):
    for _ in range(30):
        worth = rng.normal(size=9) - rng.uniform(0, 2)
        tried = []

        def score(subsets, worth=worth, tried=tried):
            tried += subsets
            return [worth[list(subset)].sum() for subset in subsets]

        assert tree_search(score, 0) == (set(np.flatnonzero(worth > 0)) or {worth.argmax()})
        assert len(tried) <= 45


def test_the_margin_is_on_the_whole_descent():
    def score(subsets):
        return [-0.1 * len(subset & {2, 3}) for subset in subsets]

    assert [len(tree_search(score, margin)) for margin in (0.15, 0.25)] == [7, 9]
