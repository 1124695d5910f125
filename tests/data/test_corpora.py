import shutil

import numpy as np
import pytest

from beamscribe import InputError
from beamscribe.data.chime4 import Choice, normalise
from beamscribe.data.corpora import read_corpus


@pytest.mark.parametrize(("track", "numbers"), [("1ch", (4,)), ("2ch", (1, 6)), ("6ch", (1, 2, 3, 4, 5, 6))])
def test_tracks_follow_their_lists_and_leave_out_the_headset(chime, said, track, numbers):
    (recording,) = read_corpus(chime, Choice(track, "et05_real"))
    assert (recording.id, recording.speaker, recording.condition) == ("F09_999C0201_BUS", "F09", "BUS")
    assert (recording.numbers, recording.text) == (numbers, f"<NOISE> {said}")
    assert [path.name for path in recording.sources] == [f"F09_999C0201_BUS.CH{n}.wav" for n in numbers]


def test_the_root_is_found_from_above_and_below(chime):
    for path in (chime.parent, chime, chime / "data"):
        assert [r.id for r in read_corpus(path)] == ["F09_999C0201_BUS_REAL", "F09_999C0201_BUS_SIMU"]
    with pytest.raises(InputError, match="The CHiME-4 root is"):
        read_corpus(chime / "data/audio/16kHz")


def test_track_folders_serve_without_lists(chime):
    audio = chime / "data/audio/16kHz"
    shutil.rmtree(chime / "data/annotations")
    with pytest.raises(InputError, match="CHiME4_diff"):
        read_corpus(chime, Choice("2ch"))
    shutil.copytree(audio / "isolated", audio / "isolated_2ch_track", ignore=shutil.ignore_patterns("*CH[01246].wav"))
    assert [r.numbers for r in read_corpus(chime, Choice("2ch"))] == [(3, 5), (3, 5)]


def test_everything_missing_is_listed_at_once(chime):
    for path in chime.rglob("*.CH3.wav"):
        path.unlink()
    with pytest.raises(InputError, match=r"2 missing:\n.*bus_real.*CH3.wav\n.*bus_simu.*CH3.wav"):
        read_corpus(chime, Choice("6ch"))
    with pytest.raises(InputError, match="It has: et05_real, et05_simu"):
        read_corpus(chime, Choice("6ch", "dt05"))


def test_transcripts_are_normalised_as_kaldi_does():
    verbatim = r"Mr\. Vale [<door] said . <the> U\. S\. [cough] isn\'t ~ \%PERCENT \.POINT \-\-DASH [door/]"
    assert normalise(verbatim) == "MR. VALE SAID THE U. S. <NOISE> ISN'T PERCENT POINT -DASH"


def test_librispeech_folders(tmp_path, save):
    paths = [save(f"7/1/7-1-{n}.flac", np.ones(99) / 2) for n in range(2)]
    listing = tmp_path / "7/1/7-1.trans.txt"
    listing.write_text("\ufeff7-1-0\tGOOD  DAY\r\n\r\n7-1-1\r\n")
    assert [(r.sources[0], r.speaker, r.text) for r in read_corpus(tmp_path)] == [
        (paths[0], "7", "GOOD DAY"),
        (paths[1], "7", ""),
    ]
    listing.write_text("7-1-0 A\n7-1-0 B\n")
    with pytest.raises(InputError, match="7-1-0 twice"):
        read_corpus(tmp_path)
    listing.write_text("7-1-0 A\n", encoding="utf-16")
    with pytest.raises(InputError, match="UTF-8"):
        read_corpus(tmp_path)
