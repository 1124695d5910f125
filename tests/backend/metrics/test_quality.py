import sys

import numpy as np
import pesq
import pytest
from speechmos import dnsmos

from beamscribe import ConfigError
from beamscribe.backend.metrics.quality import measure_quality, require_installed


@pytest.fixture
def noisy(voice, rng):
    return voice + rng.normal(scale=0.3 * voice.std(), size=len(voice)).astype(np.float32)


def test_pesq_is_that_of_its_package_against_the_likest_microphone(voice, noisy):
    microphones = np.stack([np.roll(voice, 4000), voice])
    expected = round(pesq.pesq(16000, voice, noisy, "wb"), 3)
    assert measure_quality(noisy, microphones, ["pesq"]) == {"pesq": expected}
    assert expected < 2 < 4.5 < measure_quality(voice, microphones, ["pesq"])["pesq"]


def test_pesq_rates_more_bursts_of_speech_than_the_itus_code_has_room_for(voice):
    burst = np.concatenate([voice[16000:22000], np.zeros(6000, np.float32)])
    long = np.tile(burst, 70)
    assert measure_quality(long, long[None], ["pesq"])["pesq"] > 4.5


def test_dnsmos_is_that_of_its_package(noisy):
    clip = np.resize(noisy, 10 * 16000)
    theirs = dnsmos.run(clip, 16000)
    expected = {
        "dnsmos": theirs["ovrl_mos"],
        "dnsmos_speech": theirs["sig_mos"],
        "dnsmos_background": theirs["bak_mos"],
    }
    assert measure_quality(clip, None, ["pesq", "dnsmos"]) == pytest.approx(expected, abs=0.001)


def test_what_cannot_be_rated_is_left_out_but_lost_speech_scores_lowest(voice):
    assert measure_quality(0 * voice, 0 * voice[None], ["pesq", "dnsmos"]) == {}
    assert measure_quality(voice[:0], voice[None], ["pesq", "dnsmos"]) == {}
    assert measure_quality(voice[20000:21000], voice[None, 20000:21000], ["pesq"]) == {}
    assert measure_quality(0 * voice, voice[None], ["pesq"]) == {"pesq": 1}


def test_a_missing_package_is_named_with_its_extra(monkeypatch):
    require_installed(["pesq", "dnsmos"])
    monkeypatch.setitem(sys.modules, "speechmos", None)
    with pytest.raises(ConfigError, match=r"dnsmos: needs speechmos.*\[quality\]"):
        require_installed(["pesq", "dnsmos"])
