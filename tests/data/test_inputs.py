import cProfile
import json
import pstats

import numpy as np
import pytest

from beamscribe import InputError
from beamscribe.data.audio.sources import open_recording, speech_of
from beamscribe.data.corpora.chime4 import CorpusSelection
from beamscribe.data.corpora.reader import read_corpus
from beamscribe.data.inputs import find_enhanced, find_inputs


def found(*paths, **options):
    inputs = find_inputs(paths, **options)
    assert not inputs.failures
    return {recording.id: recording.numbers or len(recording.sources) for recording in inputs.recordings}


def test_microphone_files_are_grouped_and_numbered_by_name(tmp_path, save):
    for name in ("a.CH0", "a.CH1", "a.CH10", "a.CH2", "sub/b.ch1", "sub/b.ch3", "._a.CH1", "out/a"):
        save(f"{name}.wav", np.ones(99) / 2)
    (tmp_path / "notes.txt").write_text("hello")
    assert found(tmp_path, skip=tmp_path / "out") == {"a": (1, 2, 10), "b": (1, 3)}


def test_ids_never_collide(tmp_path, save):
    for name in ("x/take.wav", "y/Take.wav", "y/Take.flac", "x_take.wav", "é =,[#].wav"):
        save(name, np.ones(99) / 2)
    assert set(found(tmp_path, tmp_path / "x/take.wav")) == {"x_take", "x_take_2", "y_Take", "y_Take_2", "é =,[#]"}


def test_join_pads_and_resamples(tmp_path, save, scene, caplog):
    save("desk/left.wav", scene[:2, :32000])
    save("desk/right.wav", np.repeat(scene[2, :31000], 3), 48000)
    (recording,) = find_inputs([tmp_path / "desk"], join=True).recordings
    audio = open_recording(recording).read()
    assert recording.id == "desk"
    assert audio.shape == (3, 32000)
    assert np.corrcoef(audio[2, :31000], scene[2, :31000])[0, 1] > 0.95
    assert "padded" in caplog.text


@pytest.mark.parametrize(("names", "join"), [(("a", "b"), True), (("take.CH1", "take.CH2"), False)])
def test_files_out_of_step_are_refused_when_they_are_opened(save, scene, names, join):
    paths = [save(f"{names[0]}.wav", scene[0, :-8000]), save(f"{names[1]}.wav", scene[2, 8000:])]
    (recording,) = find_inputs(paths, join=join).all_or_raise()
    with pytest.raises(InputError, match=f"{names[1]}.wav: started 0.500 s after {names[0]}.wav"):
        open_recording(recording)


def test_a_dead_microphone_is_not_out_of_step(tmp_path, save, scene, rng):
    for number, channel in enumerate([rng.normal(scale=0.1, size=scene.shape[1]), 0 * scene[0], *scene[:2]], 1):
        save(f"take.CH{number}.wav", channel)
    (recording,) = find_inputs([tmp_path]).recordings
    assert open_recording(recording).numbers == (1, 2, 3, 4)


def test_join_refuses_files_of_unlike_length(save, scene):
    (recording,) = find_inputs([save("a.wav", scene[0]), save("c.wav", scene[2, :32000])], join=True).recordings
    with pytest.raises(InputError, match=r"differ in length .*c.wav 2.00 s"):
        open_recording(recording)


def test_wav_scp_is_read_but_never_run(tmp_path, save):
    save("my a.wav", np.ones(99) / 2)
    (tmp_path / "wav.scp").write_text(f"\ufeff../one\tmy a.wav\r\n\r\ntwo touch {tmp_path}/ran |\r\n")
    inputs = find_inputs([tmp_path / "wav.scp"])
    assert [(recording.id, recording.sources) for recording in inputs.recordings] == [
        (".._one", (tmp_path / "my a.wav",))
    ]
    assert "two is a command" in str(inputs.failures[0])
    assert not (tmp_path / "ran").exists()


def test_a_folder_without_audio_is_a_failure(tmp_path):
    assert "holds no audio" in str(find_inputs([tmp_path]).failures[0])


def test_many_files_of_one_name_are_listed_with_linear_work(tmp_path):
    def calls(count):
        paths = [tmp_path / str(number) / "audio.wav" for number in range(count)]
        with cProfile.Profile() as profile:
            assert find_inputs(paths).recordings[-1].id == f"{count - 1}_audio"
        return pstats.Stats(profile).total_calls

    assert calls(1000) < 12 * calls(100)


@pytest.mark.parametrize("entry", [{"audio": "long.wav"}, {}])
@pytest.mark.parametrize("name", ["u.wav", "u.CH4.wav"])
def test_another_tools_audio_keeps_the_stretch_of_the_speech(tmp_path, save, entry, name):
    ramp = np.arange(32000) / 2**15
    save("long.wav", ramp)
    save(f"theirs/{name}", ramp[:8000])
    entry = entry | {"id": "u", "text": "", "speech": "long.wav", "start": 1, "end": 1.5}
    (tmp_path / "a.jsonl").write_text(json.dumps(entry))
    (recording,) = find_enhanced(tmp_path / "theirs", read_corpus(tmp_path / "a.jsonl", CorpusSelection(audio=False)))
    np.testing.assert_array_equal(open_recording(recording).read()[0], ramp[:8000])
    np.testing.assert_array_equal(open_recording(speech_of(recording)).read()[0], ramp[16000:24000])
