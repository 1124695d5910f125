import json
from dataclasses import replace
from pathlib import Path

import lhotse
import numpy as np
import pytest

from beamscribe import InputError
from beamscribe.data.audio.sources import open_recording
from beamscribe.data.corpora.chime4 import CorpusSelection
from beamscribe.data.corpora.reader import find_references, read_corpus
from beamscribe.data.inputs import find_inputs

TALK = [("ana", 0.1, 0.6, "shall we"), ("ben", 0.5, 0.8, "yes"), ("ana", 1.2, 1.9, "good")]


@pytest.fixture(autouse=True)
def in_own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def audio(rng):
    return rng.uniform(-0.5, 0.5, (3, 32000))


def talk_of(recording):
    return [(own.turn.speaker, own.turn.start, own.turn.end, own.text) for own in recording.supervisions]


def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)


def seglst(session, talk=TALK):
    keys = ("speaker", "start_time", "end_time", "words")
    return json.dumps([{"session_id": session, **dict(zip(keys, map(str, own), strict=True))} for own in talk])


def rttm(session):
    return "".join(f"SPEAKER {session} 1 {a} {b - a:.1f} <NA> <NA> {who} <NA> <NA>\n" for who, a, b, _ in TALK)


def stm(session):
    return "".join(f"{session} 1 {who} {start} {end} {text}\n" for who, start, end, text in TALK)


@pytest.fixture
def manifests(save, audio):
    """Lhotse's recordings and supervisions: `array` is one file, and `mics` has one for each microphone."""
    array = lhotse.Recording.from_file(save("wav/array.wav", audio))
    files = [save(f"wav/mic{channel}.wav", audio[channel]) for channel in range(3)]
    sources = [lhotse.AudioSource("file", [channel], str(files[channel])) for channel in range(3)]
    recordings = lhotse.RecordingSet.from_recordings([array, lhotse.Recording("mics", sources, 16000, 32000, 2.0)])
    supervisions = lhotse.SupervisionSet.from_segments(
        lhotse.SupervisionSegment(f"{name}{a}", name, a, round(b - a, 1), [0, 1, 2], text, speaker=who)
        for name in recordings.ids
        for who, a, b, text in TALK
    )
    Path("lists").mkdir()
    return recordings, supervisions


@pytest.mark.parametrize("suffix", ["jsonl", "jsonl.gz", "json", "json.gz"])
def test_lhotses_recordings_and_supervisions_are_sessions(manifests, audio, suffix):
    names = [Path(f"lists/ami-mdm_{kind}_dev.{suffix}") for kind in ("recordings", "supervisions")]
    for manifest, name in zip(manifests, names, strict=True):
        manifest.to_file(name)
    lhotse.CutSet.from_manifests(*manifests).to_file(f"lists/ami-mdm_cuts_dev.{suffix}")
    recordings = read_corpus(Path("lists"))
    assert [(own.id, own.subset, talk_of(own)) for own in recordings] == [("array", "dev", TALK), ("mics", "dev", TALK)]
    for recording in recordings:
        np.testing.assert_allclose(open_recording(recording).read(), audio, atol=1e-4)
    assert read_corpus(names[0]) == read_corpus(names[1]) == recordings


def test_a_cut_has_the_audio_that_lhotse_loads_and_is_timed_from_its_own_start(manifests):
    cuts = []
    for whole in lhotse.CutSet.from_manifests(*manifests):
        part = whole.truncate(offset=0.25, duration=1.25)
        cuts += [whole, part, part.to_mono()[1].with_id(f"{whole.id}-mono")]
    cuts.append(cuts[-2].with_channels([0, 2]).with_id("pair"))
    lhotse.CutSet.from_cuts(cuts).to_file("mine.jsonl.gz")
    recordings = read_corpus(Path("mine.jsonl.gz"))
    shifted = [("ana", 0, 0.35, "shall we"), ("ben", 0.25, 0.55, "yes"), ("ana", 0.95, 1.65, "good")]
    for cut, recording in zip(cuts, recordings, strict=True):
        expected = (shifted, ((0, 1.25),)) if cut.start else (TALK, None)
        assert (recording.id, talk_of(recording), recording.scored) == (cut.id, *expected)
        np.testing.assert_allclose(open_recording(recording).read(), cut.load_audio(), atol=1e-6)


def test_cuts_of_one_supervision_each_are_utterances(manifests):
    cuts = lhotse.CutSet.from_manifests(*manifests).subset(first=1)
    cuts.trim_to_supervisions(keep_overlapping=False).to_file("lists/cuts.jsonl")
    recordings = read_corpus(Path("lists"))
    assert [(own.speaker, *own.span, own.text) for own in recordings] == TALK
    assert all(recording.supervisions is None for recording in recordings)


def test_lhotses_sets_are_chosen_by_name_and_must_not_share_ids(manifests):
    for part in ("dev", "test"):
        manifests[0].to_file(f"lists/recordings_{part}.jsonl.gz")
    chosen = find_references(Path("lists"), CorpusSelection(subset="test"))
    assert [(own.subset, own.supervisions) for own in chosen] == [("test", None)] * 2
    with pytest.raises(InputError, match=r"array twice\. Name one of its manifests"):
        read_corpus(Path("lists"))


def test_a_command_in_lhotses_sources_is_never_run(manifests):
    recordings, supervisions = manifests
    source = lhotse.AudioSource("command", [0], "touch ran")
    recordings = lhotse.RecordingSet.from_recordings(replace(own, sources=[source]) for own in recordings)
    recordings.to_file("lists/recordings.jsonl")
    supervisions.to_file("lists/supervisions.jsonl")
    with pytest.raises(InputError, match="entry 1 has a command as its source, which is never run"):
        read_corpus(Path("lists"))
    assert talk_of(read_corpus(Path("lists"), CorpusSelection(audio=False))[0]) == TALK
    assert not Path("ran").exists()


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda cut: cut.perturb_speed(1.1), "has transforms"),
        (lambda cut: cut.to_mono()[0].pad(3), "is not a MonoCut or a MultiCut"),
        (lambda cut: cut.with_channels([0, 2]), "several of a file's channels"),
    ],
)
def test_cuts_whose_audio_would_differ_from_lhotses_are_refused(manifests, change, message):
    lhotse.CutSet.from_cuts([change(lhotse.CutSet.from_manifests(*manifests)[0])]).to_file("cuts.jsonl")
    with pytest.raises(InputError, match=message):
        read_corpus(Path("cuts.jsonl"))


@pytest.mark.parametrize(("name", "render"), [("reference.json", seglst), ("all.stm", stm), ("rttm/a.rttm", rttm)])
@pytest.mark.parametrize("files", [["standup.wav"], ["x/standup.CH1.wav", "x/standup.CH2.wav"], ["standup/left.wav"]])
def test_a_folder_of_audio_with_a_reference_is_a_corpus(save, audio, name, render, files):
    sources = tuple(save(f"corpus/{file}", audio[0]) for file in files)
    save("corpus/talkers/ana/standup.wav", audio[1])
    write(f"corpus/{name}", render("Standup"))
    write("corpus/old/runs/standup.seglst.json", seglst("standup", [("S1", 0, 1, "an output")]))
    write("corpus/all.uem", "standup 1 0 1.5\n")
    (recording,) = find_references(Path("corpus").resolve(), CorpusSelection())
    assert (recording.id, recording.sources, recording.scored) == ("Standup", sources, ((0, 1.5),))
    assert talk_of(recording) == ([(*own[:3], None) for own in TALK] if render is rttm else TALK)


def test_a_reference_finds_its_audio_in_the_folder_of_its_name(save, audio):
    for part in ("dev", "test"):
        save(f"{part}/m.wav", audio)
        write(f"{part}.json", seglst("m"))
    assert read_corpus(Path("test.json"))[0].sources == (Path("test/m.wav"),)
    write("test.json", seglst("other"))
    with pytest.raises(InputError, match=r"1 missing: an audio file .* named other"):
        read_corpus(Path("test.json"))


def test_a_reference_does_not_change_what_a_folder_gives_to_transcribe(save, audio):
    for name in ("m", "unlisted"):
        save(f"folder/{name}.wav", audio)
    write("folder/m.rttm", rttm("m"))
    inputs = find_inputs([Path("folder")])
    assert ([recording.id for recording in inputs.recordings], inputs.corpora) == (["m", "unlisted"], [])


def test_a_manifest_without_texts_takes_the_reference_beside_it(save, audio):
    save("corpus/audio/one.wav", audio)
    write("corpus/manifest.jsonl", '{"id": "m", "audio": "audio/one.wav", "condition": "table", "join": true}')
    write("corpus/reference.seglst.json", seglst("m"))
    write("corpus/reference.rttm", rttm("m"))
    for path in ("corpus", "corpus/manifest.jsonl"):
        (recording,) = read_corpus(Path(path))
        assert (recording.condition, recording.text, talk_of(recording)) == ("table", "shall we yes good", TALK)
        assert recording.separate_clocks


def test_chime8_gives_each_sessions_far_field_microphones(save, audio):
    layout = {
        "chime6": ("S02", ["U01.CH1", "U01.CH2", "U02.CH1"], ["P05"]),
        "mixer6": ("20090714_134807_LDC_120290", ["CH04", "CH10"], ["CH01"]),
    }
    for scenario, (session, far, close) in layout.items():
        for microphone in far + close:
            for part in ("dev", "eval", "train"):
                save(f"c8/{scenario}/audio/{part}/{session}_{microphone}.wav", audio[0, :99])
        write(f"c8/{scenario}/transcriptions/dev/{session}.json", seglst(session, [("ana", 0, 1, "[laughs]")]))
        write(f"c8/{scenario}/transcriptions_scoring/dev/{session}.json", seglst(session))
        write(f"c8/{scenario}/uem/dev/all.uem", f"{session} 1 0.1 1.9\n")
    devices = {f"S02_{name}": {"is_close_talk": name == "P05"} for name in ["P05", *layout["chime6"][1]]}
    write("c8/chime6/devices/dev/S02.json", json.dumps(devices, indent=4))

    recordings = read_corpus(Path("c8"))
    for recording, (scenario, (session, far, _)) in zip(recordings, layout.items(), strict=True):
        assert (recording.id, recording.subset, recording.condition) == (session, "dev", scenario)
        assert [file.stem for file in recording.sources] == [f"{session}_{name}" for name in far]
        assert (talk_of(recording), recording.scored) == (TALK, ((0.1, 1.9),))
    assert read_corpus(Path("c8/chime6")) == recordings[:1]
    unlabelled = find_inputs([Path("c8/chime6")], CorpusSelection(subset="eval")).all_or_raise()
    assert [(own.id, len(own.sources), own.supervisions) for own in unlabelled] == [("S02", 3, None)]
    with pytest.raises(InputError, match=r"has no set=test\. It has: dev, eval, train"):
        read_corpus(Path("c8"), CorpusSelection(subset="test"))
