"""Giving each seat's activity to the people who use it, and turning that into turns."""

from collections.abc import Iterable

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from ..diarisation.runs import run_bounds
from ..networks.voices import VoiceFrames, VoiceNetwork
from .observations import VOICE_STRIDE, Observation
from .samples import VoiceSamples, clear_frames
from .seats import Seats, highest_between

# Seats that several people use.
_USES_SEAT = 0.25  # of the person's speech or of the seat's, whichever is less
_REACH = 5  # frames of the voice network on each side, from which a frame's voice is judged
_CHANGE = 1.5  # what a change of person costs, against the cosines of the frames
_CHANGE_IN_PAUSE = 0.5

# The part of a person's activity that another may get by mistake.
_LEAK = 1.4  # times their seats' squared similarity
_MOST_LEAK = 0.7

# Turns. Lengths are in frames.
_SMOOTHING = 7
_STARTS = 0.2  # the activity that everybody's together must reach
_STARTS_IN_OVERLAP = 0.13  # and the person's own
_SHORTEST = 5  # for this long
_GOES_ON = 0.055  # the activity under which a turn pauses
_LEAST_SHARE = 0.13  # or under this part of everybody's
_LONGEST_PAUSE = 13
_BEFORE = 3  # added to a turn for its faint ends
AFTER = 4
_MOST_GAIN = 2.5  # of a faint person's activity


def voices_of(samples: VoiceSamples, people: Tensor) -> Tensor:
    """Return each person's mean embedding, (person, feature), at unit length."""
    members = functional.one_hot(people).T * samples.seconds
    return functional.normalize(members @ samples.embeddings, dim=1)


def activity_by_person(
    observations: Iterable[Observation], seats: Seats, samples: VoiceSamples, people: Tensor, network: VoiceNetwork
) -> Tensor:
    """Return (person, time). Where several people use one seat, the voice decides frame by frame."""
    users = users_of_seats(seats, samples, people)
    voices = voices_of(samples, people)
    sole = users & (users.sum(0) == 1)
    activity = sole.to(seats.activity) @ seats.activity
    shared = (users.sum(0) > 1).nonzero()[:, 0].tolist()
    for seen in observations if shared else ():
        own = seats.activity[:, seen.frames]
        clear = clear_frames(own)
        for seat in shared:
            candidates = users[:, seat].nonzero()[:, 0]
            path = follow_voices(seen.voice_frames, clear[seat], voices[candidates], network)
            person = candidates[path].repeat_interleave(VOICE_STRIDE)[: own.shape[1]]
            activity[:, seen.frames].scatter_add_(0, person[None], own[seat : seat + 1])
    return without_leaked_activity(activity, users, seats)


def without_leaked_activity(activity: Tensor, users: Tensor, seats: Seats) -> Tensor:
    """Take away the faint activity that a person gets when someone in a similar seat speaks."""
    similarity = highest_between(users, seats.similarity).fill_diagonal_(0)
    leaks = (_LEAK * similarity.square()).clamp_max(_MOST_LEAK)
    smooth = smoothed(activity)
    leaked = torch.stack([(leak[:, None] * smooth).amax(0) for leak in leaks])
    return torch.where(smooth < leaked, 0, activity)


def smoothed(activity: Tensor) -> Tensor:
    """Average (row, time) activity over about a syllable."""
    return functional.avg_pool1d(activity, _SMOOTHING, 1, _SMOOTHING // 2)


def users_of_seats(seats: Seats, samples: VoiceSamples, people: Tensor) -> Tensor:
    """Say who speaks from each seat, (person, seat). One with no clear speech goes with the seat most like it."""
    seconds = torch.zeros(int(people.max()) + 1, len(seats.activity))
    seconds.index_put_((people, samples.seats), samples.seconds, accumulate=True)
    least = _USES_SEAT * torch.minimum(seconds.sum(1, keepdim=True), seconds.sum(0))
    users = (seconds > least) | ((seconds == seconds.amax(0)) & (seconds > 0))
    return users[:, torch.where(users.any(0), seats.similarity, -1).argmax(1)]


def follow_voices(voice: VoiceFrames, clear: Tensor, voices: Tensor, network: VoiceNetwork) -> Tensor:
    """Choose one of `voices` for each of a block's voice frames, by the Viterbi path that changes seldom."""
    times = torch.arange(len(clear))
    windows = torch.where((times[:, None] - times).abs() <= _REACH, clear + 1e-3, 0)
    fits = (network.pool(voice, windows) @ voices.T * (clear[:, None] + 0.02)).numpy()
    costs = np.where(clear.numpy() > 0, _CHANGE, _CHANGE_IN_PAUSE)
    scores = np.zeros(len(voices))
    origins = []
    for fit, cost in zip(fits, costs, strict=True):
        stays = scores >= scores.max() - cost
        origins.append(np.where(stays, np.arange(len(voices)), scores.argmax()))
        scores = np.maximum(scores, scores.max() - cost) + fit
    path = [int(scores.argmax())]
    for origin in reversed(origins[1:]):
        path.append(int(origin[path[-1]]))
    return torch.tensor(path[::-1])


def find_turns(activity: Tensor) -> list[tuple[int, int, int]]:
    """List each turn's first frame, last frame and person, in order of their start, from (person, time)."""
    return join_turns(*find_speech(activity))


def find_speech(activity: Tensor, threshold: float = _STARTS) -> tuple[Tensor, Tensor]:
    """Flag where each row of (person, time) is active enough for a turn to go on, and where for one to start."""
    smooth = _level(smoothed(activity))
    total = smooth.sum(0)
    goes_on = (smooth > _GOES_ON) & (smooth > _LEAST_SHARE * total)
    return goes_on, goes_on & (smooth > min(_STARTS_IN_OVERLAP, threshold)) & (total > threshold)


def join_turns(goes_on: Tensor, starts: Tensor, longest_pause: int = _LONGEST_PAUSE) -> list[tuple[int, int, int]]:
    """Make turns, as `find_turns` lists them, of what `find_speech` flags."""
    turns = []
    for person, active in enumerate(goes_on):
        joined: list[list[int]] = []
        for first, last in run_bounds(active):
            if joined and first - joined[-1][1] <= longest_pause:
                joined[-1][1] = last
            else:
                joined.append([first, last])
        for first, last in joined:
            if starts[person, first:last].sum() >= _SHORTEST:
                turns.append((max(first - _BEFORE, 0), min(last + AFTER, len(active)), person))
    return sorted(turns)


def _level(activity: Tensor) -> Tensor:
    """Raise the activity of those who are faint even when they speak alone, so that one threshold fits everybody."""
    alone = (activity > 0.6 * activity.sum(0)) & (activity > _GOES_ON)
    usual = (activity * alone).sum(1, keepdim=True) / alone.sum(1, keepdim=True).clamp_min(1)
    gain = torch.where(usual > 0, usual.max() / usual, 1)
    return activity * gain.clamp_max(_MOST_GAIN)
