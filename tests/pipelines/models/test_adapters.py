"""Every method of adaptation, with the add-on models that are shipped."""

import numpy as np
import pytest
import torch

import beamscribe
from beamscribe import ConfigError
from beamscribe.backend.metrics.wer import count_errors
from beamscribe.backend.wrbn.adaptation.gradient import ctc_loss
from beamscribe.backend.wrbn.adaptation.monitor import band_mask
from beamscribe.backend.wrbn.conditioning import Conditioning
from beamscribe.backend.wrbn.features import STREAM_EDGES
from beamscribe.data.simulation.noise import change_speed
from beamscribe.frontend.level import rms_normalised

TWO_PASS = ["transform", "speaker_code", "cmllr"]
EXTRACTED_CODES = ["dcode", "ivector"]
RESCORING = ["gaussians", "mllr", "maplr", "bayes"]


def load_adapter(*settings):
    return beamscribe.load("backend=wrbn", *settings).recogniser.adapter


def load_wrbn(*settings):
    return beamscribe.load("backend=wrbn", *settings).recogniser


def adapt_and_decode(adapter, waveform, best=1):
    conditioning = adapter.fit([waveform] if adapter.fits else [])
    return adapter.decode(waveform, conditioning, best)


@pytest.fixture(scope="module")
def wrbn():
    return load_wrbn()


@pytest.fixture(scope="module")
def speech(voice):
    return rms_normalised(torch.from_numpy(voice))


@pytest.fixture(scope="module")
def spoiled(speech):
    """The same voice backwards is added in the fifth and sixth sub-bands."""
    freqs = torch.fft.rfftfreq(len(speech), 1 / 16000)
    inside = (freqs > STREAM_EDGES[3]) & (freqs < STREAM_EDGES[5])
    other = torch.fft.irfft(torch.fft.rfft(speech.flip(0)).where(inside, 0), len(speech))
    return rms_normalised(speech + other * speech.std() / other.std())


@pytest.mark.parametrize("name", TWO_PASS + EXTRACTED_CODES)
def test_conditioning_changes_the_acoustic_score_and_keeps_the_words(wrbn, speech, name):
    (plain,) = wrbn(speech)
    (adapted,) = adapt_and_decode(load_adapter(f"adapt={name}", "adapt.least_seconds=5"), speech)
    assert 0.001 < abs(adapted.scores["acoustic"] - plain.scores["acoustic"]) < 10
    assert count_errors(plain.text, adapted.text).wer < 25


def test_each_kind_of_rescoring_adds_gains_of_its_own_to_the_totals(wrbn, speech):
    def rescored(name):
        return adapt_and_decode(load_adapter(f"adapt={name}", "adapt.candidates=5"), speech, 5)

    totals = {hypothesis.text: hypothesis.scores["total"] for hypothesis in rescored("gaussians")}
    gains = {"gaussians": np.zeros(5)}
    for name in RESCORING[1:]:
        found = {hypothesis.text: hypothesis.scores for hypothesis in rescored(name)}
        assert count_errors(wrbn(speech)[0].text, next(iter(found))).wer < 25
        gain = np.array([found[text]["adapted"] for text in totals])
        assert [found[text]["total"] for text in totals] == pytest.approx(gain + list(totals.values()), abs=1e-3)
        assert all(np.abs(gain - other).max() > 0.001 for other in gains.values()), name
        gains[name] = gain


def test_what_the_gaussians_learn_of_a_strange_voice_fits_its_next_utterance(voice):
    adapter = load_adapter("adapt=bayes", "adapt.candidates=2", "lm=ngram")
    speeds = 1.37, 1.4, 1.46, 1.43
    *earlier, last = (rms_normalised(torch.from_numpy(change_speed(voice, speed))) for speed in speeds)
    (before,) = adapter.decode(last, Conditioning(), 1)
    (after,) = adapter.decode(last, adapter.fit(earlier), 1)
    assert after.text == before.text
    assert after.scores["acoustic"] > before.scores["acoustic"] + 1.5


@pytest.mark.parametrize(
    "setting", [*(f"adapt={name}" for name in TWO_PASS + EXTRACTED_CODES + RESCORING), "experiment=best"]
)
def test_too_little_speech_gives_the_unadapted_result(wrbn, speech, setting):
    adapter = load_adapter(setting)
    too_little = speech if setting.removeprefix("adapt=") in TWO_PASS else speech[16000:24000]
    assert adapt_and_decode(adapter, too_little) == wrbn(too_little)
    (silent,) = adapt_and_decode(adapter, torch.zeros(48000))
    assert silent.words == ()
    assert np.isfinite(list(silent.scores.values())).all()


def test_a_planted_band_mixing_is_partly_undone_and_no_weight_moves(speech):
    adapter = load_adapter("adapt=transform", "adapt.least_seconds=5", "adapt.epochs=20")
    recogniser = adapter.recogniser
    weights = [weight.clone() for weight in recogniser.network.state_dict().values()]
    ((features, units),) = adapter.first_pass([speech])
    mixed = features.roll(3, -1)

    def loss(transform):
        return ctc_loss(recogniser.run(mixed, Conditioning(transform=transform))[0], [units])

    assert loss(adapter.descend([(mixed, units)], torch.eye(80), adapter.condition)) < 0.7 * loss(None)
    assert all(map(torch.equal, weights, recogniser.network.state_dict().values()))


@pytest.mark.parametrize("speed", [0.62, 1.6])
def test_the_transform_brings_back_a_voice_far_from_any_in_training(wrbn, voice, speech, speed):
    changed = rms_normalised(torch.from_numpy(change_speed(voice, speed)))
    (adapted,) = adapt_and_decode(load_adapter("adapt=transform", "adapt.least_seconds=1"), changed)
    text = wrbn(speech)[0].text
    assert count_errors(text, adapted.text).total < 0.7 * count_errors(text, wrbn(changed)[0].text).total


def test_the_monitor_hides_a_spoiled_band(wrbn, speech, spoiled):
    monitored = load_wrbn("streams=monitor")
    mask = monitored.choose_bands(monitored.network.log_mel(spoiled[None]), Conditioning())
    assert (band_mask([frozenset({4, 5})]) * (1 - mask)).any()
    units = wrbn(speech)[0].units

    def loss(recogniser):
        return ctc_loss(torch.from_numpy(recogniser.emit(spoiled).log_probs)[None], [units])

    assert loss(monitored) < 0.9 * loss(wrbn)


def test_the_monitor_leaves_half_a_second_and_silence_alone(wrbn, speech):
    monitored = load_wrbn("streams=monitor")
    for waveform in (speech[16000:24000], torch.zeros(48000)):
        assert monitored(waveform) == wrbn(waveform)


def test_every_measure_prefers_all_bands_of_good_speech_to_a_few(speech):
    monitor = load_wrbn("streams=monitor").choose_bands
    masks = band_mask([frozenset(range(9)), frozenset({0, 3, 6, 8})])
    features = monitor.recogniser.network.log_mel(speech[None]).expand(2, -1, -1)
    with torch.no_grad():
        log_probs, _ = monitor.recogniser.run(features, Conditioning(band_mask=masks))
    with_all, with_few = (monitor.model.measures(item) for item in log_probs)
    assert (with_all > with_few).tolist() == [True] * 3


@pytest.mark.parametrize(
    "settings",
    [
        "streams=monitor streams.measures=[]",
        "streams=monitor streams.measures=[loudness]",
        "streams=monitor streams.measures=entropy",
        "streams=monitor streams.margin=-1",
        "adapt=transform adapt.epochs=0",
        "adapt=speaker_code adapt.least_confidence=2",
        "adapt=cmllr adapt.prior_seconds=0",
        "adapt=dcode adapt.own=1.5",
        "adapt=ivector adapt.per=word",
        "adapt=bayes adapt.weight=-1",
    ],
)
def test_a_wrong_value_is_refused_by_its_key(settings):
    group, setting = settings.split()
    with pytest.raises(ConfigError, match=f"^{setting.partition('=')[0]}=.*: must be"):
        beamscribe.load("lm=ngram", group, setting)


def test_mllr_on_little_speech_keeps_the_words_of_another_utterance(wrbn, speech, second_voice):
    adapter = load_adapter("adapt=mllr", "lm=ngram")
    conditioning = adapter.fit([rms_normalised(torch.from_numpy(second_voice))])
    conditioning.transform_seconds = 100  # so that its transform is searched with
    (adapted,) = adapter.decode(speech, conditioning, 1)
    assert count_errors(wrbn(speech)[0].text, adapted.text).wer < 15
