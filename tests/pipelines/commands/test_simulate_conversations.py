import json
from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr
from scipy import signal

from beamscribe.data.transcripts.rttm import read_rttm


@pytest.fixture
def speech(save, rng):
    """Four speakers without transcripts, whose speech is bursts of noise."""
    for name in ("ana", "bo", "cy", "d e"):
        bursts = [np.pad(rng.normal(scale=0.1, size=rng.integers(8000, 50000)), 3200) for _ in range(8)]
        save(f"speech/{name}/chapter/{name}.wav", np.concatenate(bursts))
    save("noise/hiss.wav", rng.normal(scale=0.1, size=30000))


@pytest.fixture
def simulate(cli):
    def run(folder, *words):
        given = {word.partition("=")[0] for word in words}
        room = [] if "--responses" in given else ["array=[[0,0,0],[0.1,0,0]]", "rt60=0.2"]
        usual = [word for word in ["count=1", "talkers=3", "minutes=0.5", *room] if word.partition("=")[0] not in given]
        status, _, err = cli("simulate", "speech", "noise", "-o", folder, *usual, *words)
        assert status == 0, err
        return [json.loads(line) for line in Path(folder, "manifest.jsonl").read_text().splitlines()]

    return run


def read(name, folder="out"):
    return soundfile.read(Path(folder, name), always_2d=True)[0].T


def images(entry):
    return {name: read(talker["image"]) for name, talker in entry["talkers"].items()}


def lag(later, earlier):
    return signal.correlate(later, earlier).argmax() - len(earlier) + 1


def decibels(ratio):
    return 20 * np.log10(ratio)


def test_the_images_add_up_and_sound_where_the_reference_says(speech, simulate):
    (entry,) = simulate("out", "talkers=4", "snr=12", "overlap=0.2", "motion=[0,0.1]")
    audio, together, noise = (read(entry[part]) for part in ("audio", "speech", "noise"))
    np.testing.assert_array_equal(together, sum(images(entry).values()))
    np.testing.assert_array_equal(audio, together + noise)
    assert audio.shape == (2, round(entry["seconds"] * 16000))
    assert decibels(together.std() / noise.std()) == pytest.approx(12, abs=0.05)
    assert entry["overlap"] == pytest.approx(0.2, abs=0.05)
    assert not Path("out/reference.seglst.json").exists()

    (turns,) = read_rttm(Path("out/reference.rttm")).values()
    time = np.arange(audio.shape[1]) / 16000
    for name, image in images(entry).items():
        own = [turn for turn in turns if turn.speaker == name.replace(" ", "_")]
        assert not image[:, ~np.any([(time > t.start - 0.2) & (time < t.end + 0.5) for t in own], 0)].any()
        for turn in own:
            for start in (turn.start + 0.02, turn.end - 0.05):
                assert image[:, (time > start) & (time < start + 0.05)].std() > image.std() / 2


def test_transcribed_speech_is_cut_between_its_words(save, simulate, voice, second_voice, said, second_said, rng):
    texts = [said, second_said]
    for speaker, (order, words) in enumerate([([voice, second_voice], texts), ([second_voice, voice], texts[::-1])]):
        path = save(f"speech/{speaker}-1-0.flac", np.concatenate(order))
        path.with_name(f"{speaker}-1.trans.txt").write_text(f"{speaker}-1-0 {' '.join(words)}\n")
    save("noise/hiss.wav", rng.normal(scale=0.1, size=30000))
    simulate("out", "talkers=2", "turn=1", "replies=0", "minutes=0.7")
    segments = json.loads(Path("out/reference.seglst.json").read_text())
    own = [segment["words"] for segment in segments if segment["speaker"] == "0"]
    assert " ".join(own).startswith(" ".join(texts))
    assert max(len(words.split()) for words in own) <= len(second_said.split())
    (turns,) = read_rttm(Path("out/reference.rttm")).values()
    assert [(t.speaker, t.start, t.end) for t in turns] == [
        (s["speaker"], s["start_time"], s["end_time"]) for s in segments
    ]

    simulate("whole", "talkers=2", "turn=null", "replies=0")
    whole = json.loads(Path("whole/reference.seglst.json").read_text())
    assert {segment["words"] for segment in whole} == {" ".join(texts), " ".join(texts[::-1])}


def test_a_lapel_microphone_hears_its_own_talker_best_at_their_level(speech, simulate):
    loudness = []
    for level in ("level=0", "level=[-8,8]"):
        (entry,) = simulate("out", "array=lapels", level)
        loudness.append(np.array([image.std(1) for image in images(entry).values()]))
    assert loudness[0].argmax(1).tolist() == [0, 1, 2]
    levels = [talker["level"] for talker in entry["talkers"].values()]
    assert np.ptp(levels) > 3
    assert np.ptp(decibels(np.diag(loudness[1] / loudness[0])) - levels) < 0.01


def test_a_talker_who_moves_is_heard_from_each_seat(speech, simulate):
    (entry,) = simulate("out", "talkers=2", "moves=1", "rt60=0", "array=[[0,0,0],[0.4,0,0]]")
    for talker in entry["talkers"].values():
        moment = round(talker["moves_at"] * 16000)
        image = read(talker["image"])
        for seat, part in zip(talker["seats"], [image[:, :moment], image[:, -32000 - moment // 2 :]], strict=True):
            first, second = np.linalg.norm(np.array(entry["microphones"]) - seat, axis=1) / 343 * 16000
            assert lag(part[1], part[0]) == pytest.approx(second - first, abs=0.7)


def test_separate_recorders_start_late_and_drift(speech, simulate):
    (entry,) = simulate("out", "recorders=2", "offset=[2,4]", "drift=200")
    mixture = read(entry["speech"]) + read(entry["noise"])
    first, second = map(read, entry["audio"])
    np.testing.assert_array_equal(first, mixture[:2])
    start = round(entry["recorders"][1]["start"] * 16000)
    assert 32000 <= start <= 64000
    assert 63000 < first.shape[1] - second.shape[1] <= 128000
    expected = soxr.resample(mixture[2:, start:].T, 16000, 16003.2).T
    np.testing.assert_allclose(second[:, :-200], expected[:, : second.shape[1] - 200], atol=1e-4)


def test_a_loudspeaker_plays_the_last_channel_into_the_room(speech, simulate):
    (entry,) = simulate("out", "talkers=2", "loudspeaker=true", "latency=0.1", "echo=6", "snr=10", "turn=1")
    local, remote = images(entry).values()
    assert entry["loudspeaker"]["speaker"] == list(entry["talkers"])[1]
    np.testing.assert_array_equal(read(entry["audio"])[2], remote[2])
    assert lag(remote[0], remote[2]) == pytest.approx(1650, abs=10)  # the responses begin 40 samples early
    assert decibels(local[:2].std() / read(entry["noise"])[:2].std()) == pytest.approx(10, abs=0.05)
    loud = [np.percentile(np.abs(image[:2]), 99) for image in (remote, local)]
    assert decibels(loud[0] / loud[1]) == pytest.approx(6, abs=2)


def test_each_talker_takes_one_of_the_measured_positions(speech, simulate, save):
    for delay in (3, 20, 90):
        save(f"rirs/{delay}.wav", np.eye(300)[[10, 10 + delay]] / 2)
    (entry,) = simulate("out", "--responses", "rirs")
    found = {f"{lag(*image[::-1])}.wav" for image in images(entry).values()}
    assert found == {talker["seats"][0] for talker in entry["talkers"].values()} == {"3.wav", "20.wav", "90.wav"}


def test_the_same_seed_gives_the_same_sessions_however_the_work_is_shared(speech, simulate):
    def files(folder, *words):
        simulate(folder, "count=2", "minutes=0.2", *words)
        paths = (path for path in Path(folder).rglob("*") if path.suffix in (".wav", ".jsonl", ".rttm"))
        return {path.relative_to(folder): path.read_bytes() for path in paths if ".beamscribe" not in path.parts}

    whole = files("one")
    assert len(whole) == 2 * 6 + 2
    assert files("one") == whole
    assert files("shards", "--multirun", "shard=1/2,2/2") == whole
    assert files("lapels", "array=lapels")[Path("reference.rttm")] == whole[Path("reference.rttm")]


def test_a_share_that_the_speech_cannot_give_is_told(speech, cli):
    words = ["count=1", "talkers=2", "minutes=0.3", "turn=null", "overlap=0", "rt60=0"]
    status, _, err = cli("simulate", "speech", "noise", "-o", "out", *words)
    assert status == 0
    assert any(line.startswith("replies came to 0.00") for line in err)


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("overlap=0.2", "Add talkers="),
        ("array=lapels", "with talkers= lapels"),
        ("talkers=5", "has only 4 speakers"),
        ("talkers=4 distance=0.2", "Raise distance="),
        ("talkers=2 overlap=0.9", "up to 0.5"),
        ("talkers=2 rooms=3", "cannot apply to conversations"),
        ("talkers=2 array=lapels moves=1", "cannot apply to array=lapels"),
        ("talkers=2 drift=5", "applies to recorders=2"),
        ("talkers=2 recorders=2 offset=50", "at most a third"),
        ("talkers=[1,3] loudspeaker=true", "needs two talkers"),
        ("talkers=2 recorders=16", "more than 64 channels"),
    ],
)
def test_what_cannot_be_had_is_refused_at_once(speech, cli, words, message):
    status, _, err = cli("simulate", "speech", "noise", "-o", "out", *words.split())
    assert (status, len(err)) == (2, 1)
    assert message in err[0]
    assert not Path("out").exists()
