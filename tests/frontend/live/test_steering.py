import numpy as np
import torch

from beamscribe.frontend.live.steering import AIM_EVERY
from beamscribe.frontend.live.window import STEP, SlidingWindow


def test_a_beam_is_seldom_aimed_in_steady_noise_but_at_once_when_a_talker_begins(pipeline, voice, rng):
    enhancer = pipeline.offline.enhancer
    times = {"seconds": 1.28, "speech_memory": 1, "noise_memory": 2}
    window = SlidingWindow(
        frontend=enhancer.frontend, select=enhancer.select, detector=enhancer.select.detector, **times
    )
    loudest = int(abs(voice).argmax())
    word = np.stack([voice[loudest + delay :][:STEP] for delay in (0, 5, -3, 7)])
    noise = rng.normal(scale=word.std() / 10, size=(4 * AIM_EVERY + 1, 4, STEP))
    state = window.start(4, 0, torch.device("cpu"))

    def aims_for(block):
        nonlocal state
        _, state = window.step(torch.tensor(block).float(), state)
        (beam,) = state.beams.values()
        return beam.steering.age == 1

    aimed = [aims_for(block) for block in noise[:-1]]
    assert sum(aimed[AIM_EVERY:]) == 3
    while not aims_for(rng.permuted(noise[0], axis=1)):
        pass
    assert aims_for(noise[-1] + word)
