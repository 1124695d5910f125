"""A simulated corpus. Each recording follows from the seed and its own number, so any process makes the same one."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np

from ...records import RATE
from .failures import FAILURES, break_microphone
from .measured import read_responses
from .mixture import Mixture, Recipe
from .noise import PlainNoise
from .rooms import Range, Ranges, Responses, compute_responses, draw_room
from .scene import Acoustics, render_utterance

Facts = dict[str, Any]
"""What the manifest says of a recording."""

_PAUSE = RATE // 4  # before and after the speech


@dataclass(frozen=True, eq=False, kw_only=True)
class Plan:
    """What a corpus is drawn from."""

    seed: int
    array: np.ndarray
    ranges: Ranges
    motion: Range  # metres
    measured: Sequence[Path]  # responses that take the place of `array`, `ranges` and `motion`
    snr: Range
    point_noises: tuple[int, int]
    diffuse: Range  # the share of the noise
    failures: float  # the share of the utterances

    @lru_cache(1)  # noqa: B019
    def room(self, number: int) -> tuple[Acoustics, Facts]:
        """Return a room for one talker, and its description. Utterances come room by room, so only the last is kept."""
        rng = np.random.default_rng([self.seed, 0, number])
        if self.measured:
            return Acoustics(self.measured_room([self.measured[number % len(self.measured)]], rng)), {}
        ranges = replace(self.ranges, motion=np.random.default_rng([self.seed, 2, number]).uniform(*self.motion))
        room = draw_room(rng, self.array, ranges, self.point_noises[1])
        description = {
            "room": room.size,
            "microphones": room.mics.T,
            "talker": room.sources[0],
            "rt60": room.rt60,
            "distance": np.linalg.norm(room.sources[0] - room.mics.mean(1)),
        }
        return Acoustics(compute_responses(room)), rounded(description)

    def measured_room(self, places: Sequence[Path], rng: np.random.Generator) -> Responses:
        """Return the responses of the talkers' `places`, and then of other places for the point noises."""
        others = [path for path in self.measured if path not in places] or places
        point_noises = [others[index] for index in rng.integers(len(others), size=self.point_noises[1])]
        return read_responses([*places, *point_noises])

    def recipe(self, rng: np.random.Generator, responses: Responses) -> Recipe:
        """Draw the noise and the microphones for one recording in a room."""
        sources, channels, _ = responses.whole.shape
        diffuse = np.clip(rng.uniform(*self.diffuse), 1e-9, 1 - 1e-9)
        return Recipe(
            responses=responses,
            channels=channels,
            snr=round(rng.uniform(*self.snr), 2),
            point_noises=int(rng.integers(*self.point_noises, endpoint=True)),
            diffuse_gain=10 * np.log10(diffuse / (1 - diffuse)),
            seed=int(rng.integers(2**31)),
            positions=sources - self.point_noises[1],
        )

    def utterance(self, number: int, room: int, dry: np.ndarray, noises: PlainNoise) -> tuple[Mixture, Facts]:
        """Return an utterance's mixture and its description."""
        rng = np.random.default_rng([self.seed, 1, number])
        acoustics, room_description = self.room(room)
        recipe = self.recipe(rng, acoustics.responses)
        mixture = render_utterance(acoustics, recipe, np.pad(dry, _PAUSE), noises)
        description = {"snr": recipe.snr} | room_description
        if rng.random() < self.failures and recipe.channels > 1:
            channel = int(rng.integers(recipe.channels))
            failure = FAILURES[rng.integers(len(FAILURES))]
            mixture = break_microphone(mixture, channel, failure, rng)
            description["failure"] = {"channel": channel + 1, "kind": failure}
        return mixture, description


def rounded(facts: Mapping[str, Any]) -> Facts:
    """Turn numbers and arrays into plain values with three decimals."""
    return {name: np.asarray(value).round(3).tolist() for name, value in facts.items()}
