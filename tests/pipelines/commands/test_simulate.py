import json
from pathlib import Path

import numpy as np
import pytest
import soundfile
from pyroomacoustics.experimental import measure_rt60


@pytest.fixture
def simulate(cli, save, voice, rng):
    save("speech/a b.wav", voice[8000:40000])
    save("noise/rumble.wav", rng.normal(size=30000).cumsum() / 500 + rng.normal(size=30000) / 100)

    def run(folder, *words):
        assert cli("simulate", "speech", "noise", "-o", folder, *words)[0] == 0
        return [json.loads(line) for line in Path(folder, "manifest.jsonl").read_text().splitlines()]

    return run


def read(folder, entry, *parts):
    return [soundfile.read(Path(folder, entry[part]))[0].T for part in parts]


@pytest.mark.parametrize(
    ("settings", "channels"),
    [
        ("snr=-5 rt60=0.2", 6),
        ("snr=60 rt60=0.7 array=respeaker motion=0.1", 4),
        ("snr=8 rt60=0.4 array=[[0,0,0],[0.1,0,0]] point_noises=0", 2),
    ],
)
def test_the_corpus_has_the_snr_and_the_reverberation_asked_for(simulate, settings, channels):
    snr, rt60 = (float(word.partition("=")[2]) for word in settings.split()[:2])
    for entry in simulate("out", "count=2", *settings.split()):
        audio, speech, noise, response = read("out", entry, "audio", "speech", "noise", "response")
        assert len(audio) == channels
        np.testing.assert_array_equal(audio, speech + noise)
        assert 20 * np.log10(speech.std() / noise.std()) == pytest.approx(snr, abs=0.1)
        assert measure_rt60(response[0], 16000, decay_db=30) == pytest.approx(rt60, rel=0.2)


def test_audio_is_measured_against_the_early_speech_where_there_is_one(simulate, cli):
    (entry,) = simulate("out", "rt60=0.8", "distance=2", "array=[[0,0,0],[0.1,0,0]]")
    early, speech = read("out", entry, "early", "speech")
    assert -10 < 20 * np.log10((speech - early).std() / early.std()) < 6
    Path("perfect").mkdir()
    soundfile.write(f"perfect/{entry['id']}.wav", early[1], 16000)
    Path("out/old.jsonl").write_text(json.dumps(entry | {"early": None}))
    for corpus, note, (least, most) in [
        ("out", "early reflections", (60, 200)),
        ("out/old.jsonl", "all its", (-6, 10)),
    ]:
        assert note in cli("evaluate", corpus, "-o", f"scores{least}", "--audio", "perfect")[1]
        assert least < json.loads(Path(f"scores{least}/results.json").read_text())["si_sdr"] < most


def test_an_rt60_of_zero_gives_no_reverberation(simulate):
    (entry,) = simulate("out", "rt60=0")
    (response,) = read("out", entry, "response")
    direct = np.abs(response[0]).argmax()
    assert entry["rt60"] == 0
    assert np.sum(response[0, direct + 80 :] ** 2) < 1e-3 * np.sum(response[0] ** 2)


def test_the_same_seed_gives_the_same_bytes_however_the_work_is_shared(simulate):
    def files(folder, *words):
        simulate(folder, "count=5", "rooms=3", "failures=0.5", "array=linear", *words)
        return {
            p.relative_to(folder): p.read_bytes() for p in Path(folder).rglob("*") if p.suffix in (".wav", ".jsonl")
        }

    whole = files("one")
    assert len(whole) == 4 * 5 + 3 + 1
    assert files("two", "workers=2", "threads=1") == whole
    assert files("shards", "--multirun", "shard=1/2,2/2") == whole
    assert files("other", "seed=1") != whole


def test_a_failed_microphone_is_the_one_in_the_manifest(simulate):
    healthy, broken = (simulate(name, "count=4", "rooms=1", f"failures={name}") for name in "01")
    for before, after in zip(healthy, broken, strict=True):
        (intact,) = read("0", before, "audio")
        (damaged,) = read("1", after, "audio")
        assert np.flatnonzero(np.abs(intact - damaged).max(1) > 1e-3).tolist() == [after["failure"]["channel"] - 1]


def test_measured_responses_are_used_as_they_are(simulate, save, cli):
    save("rirs/far.wav", np.eye(300)[[10, 17, 200]] / 2)
    (entry,) = simulate("out", "--responses", "rirs")
    (speech,) = read("out", entry, "speech")
    assert [np.correlate(x[:20000], speech[0, :19700]).argmax() for x in speech] == [0, 7, 190]
    assert cli("simulate", "speech", "noise", "-o", "x", "--responses", "rirs", "rt60=0.3")[0] == 2


def test_an_impossible_rt60_is_refused_if_fixed_and_redrawn_if_not(simulate, cli):
    hall = ["room.length=30", "room.width=20", "room.height=10"]
    status, _, err = cli("simulate", "speech", "noise", "-o", "out", "rt60=0.15", *hall)
    assert (status, err) == (2, ["rt60: rooms of this size can have from 0.28 to 21.74 s."])
    assert all(entry["rt60"] > 0.27 for entry in simulate("out", "count=4", "array=linear", "rt60=[0.1,0.3]", *hall))
