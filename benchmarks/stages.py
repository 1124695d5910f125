"""Time each stage of the front-end beside its peers, on one thread. speed.py runs this too.

    pip install nara_wpe && pip install --no-deps asteroid speechbrain
    python benchmarks/stages.py RECORDINGS... [--count 20]

RECORDINGS are utterances in any form that `beamscribe enhance` reads.
"""

import argparse
import importlib
import importlib.util
import os
import sys
import time
from functools import partial
from pathlib import Path

os.environ["OMP_NUM_THREADS"] = "1"  # before numpy and torch load

import numpy as np
import torch
from nara_wpe import wpe as nara

import beamscribe
from beamscribe.data.audio.sources import open_recording
from beamscribe.data.inputs import find_inputs
from beamscribe.frontend.spatial.beamformers import apply_weights, gev_weights, mvdr_weights
from beamscribe.frontend.spatial.covariance import by_frequency, speech_and_noise
from beamscribe.frontend.spatial.wpe import wpe
from beamscribe.frontend.stft import stft
from beamscribe.records import RATE

PUBLISHED = {"draft_taps": 5, "loading": 1e-7}  # WPE without our changes


def peer_module(name):
    """Import a module without running its packages' `__init__`, which need torchaudio."""
    parts = name.split(".")
    for depth in range(1, len(parts)):
        package = ".".join(parts[:depth])
        sys.modules[package] = importlib.util.module_from_spec(importlib.util.find_spec(package))
        if depth > 1:
            setattr(sys.modules[".".join(parts[: depth - 1])], parts[depth - 1], sys.modules[package])
    return importlib.import_module(name)


def our_beamformer(weights):
    """Return a function from a spectrum and its masks to the beamformed spectrum."""

    def run(spectrum, masks):
        return apply_weights(weights(*speech_and_noise(spectrum, masks), torch.eye(len(spectrum))[0]), spectrum)

    return run


def asteroid_beamformer(name):
    """Return the same for one of Asteroid's classes."""
    module = peer_module("asteroid.dsp.beamforming")

    def run(spectrum, masks):
        covariances = [module.compute_scm(spectrum[None], mask[None, None]) for mask in masks]
        return getattr(module, name)()(spectrum[None], *covariances)

    return run


def speechbrain_gev():
    """Return the same for SpeechBrain's GEV."""
    module = peer_module("speechbrain.processing.multi_mic")

    def run(spectrum, masks):
        mixture = torch.view_as_real(spectrum).permute(2, 1, 3, 0)[None]
        covariances = [module.Covariance()(mixture * mask.T.sqrt()[..., None, None]) for mask in masks]
        return module.Gev()(mixture, *covariances)

    return run


def timed(title, function, *columns, seconds):
    """Print the speed of a function whose arguments come from the columns. `seconds` is each recording's length."""
    calls = list(zip(*columns, strict=True))
    function(*calls[0])
    start = time.process_time()
    for arguments in calls:
        function(*arguments)
    speed = sum(seconds[: len(calls)]) / (time.process_time() - start)
    print(f"{title:<44}{speed:8.1f} x real time   RTF {1 / speed:.4f}", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("paths", nargs="+", type=Path)
    parser.add_argument("--count", type=int, default=20)
    arguments = parser.parse_args()
    torch.set_grad_enabled(False)
    recordings = find_inputs(arguments.paths).recordings
    recordings = recordings[:: max(len(recordings) // arguments.count, 1)][: arguments.count]
    waveforms = [torch.from_numpy(open_recording(recording).read()) for recording in recordings]
    measure = partial(timed, seconds=[waveform.shape[1] / RATE for waveform in waveforms])

    pipeline = beamscribe.load("device=cpu")
    frontend = pipeline.frontend
    estimate_masks = frontend.spatial_filter.masks.estimator
    spectra = [by_frequency(stft(waveform)) for waveform in waveforms]
    masks = [estimate_masks(spectrum) for spectrum in spectra]
    cues = [torch.ones(2, *spectrum.shape[1:]) for spectrum in spectra]
    measure("stage: turns", pipeline.offline.enhancer.change_points, waveforms)
    measure("stage: channel check", pipeline.offline.enhancer.select, waveforms)
    measure("stage: STFT", lambda waveform: by_frequency(stft(waveform)), waveforms)
    measure("stage: dereverb=auto", frontend.dereverb, spectra)
    measure("stage: masks=refined", estimate_masks, spectra)
    measure("stage: post-filter", frontend.postfilter, [spectrum[0] for spectrum in spectra], cues)

    measure("given masks: GEV with BAN", our_beamformer(gev_weights), spectra, masks)
    measure("given masks: MVDR", our_beamformer(mvdr_weights), spectra, masks)
    contiguous = [spectrum.contiguous() for spectrum in spectra]  # each library gets its own layout
    measure("given masks: Asteroid GEV", asteroid_beamformer("GEVBeamformer"), contiguous, masks)
    measure("given masks: Asteroid MVDR", asteroid_beamformer("SoudenMVDRBeamformer"), contiguous, masks)
    measure("given masks: SpeechBrain GEV", speechbrain_gev(), contiguous[:1], masks[:1])

    sizes = {"taps": 5, "delay": 2, "iterations": 3}
    arrays = [spectrum.transpose(0, 1).numpy().astype(complex) for spectrum in spectra[:5]]
    measure("WPE, 5 taps, 3 iterations", partial(wpe, **sizes), spectra[:5])
    measure("WPE, exactly as published", partial(wpe, **sizes, **PUBLISHED), spectra[:5])
    for version in (nara.wpe_v7, nara.wpe_v8):
        measure(f"the same by nara_wpe's {version.__name__}", partial(version, **sizes), arrays)
    theirs = nara.wpe_v8(arrays[0], **sizes)
    for name, form in ("our default", {}), ("our published form", PUBLISHED):
        ours = wpe(spectra[0], **sizes, **form).transpose(0, 1).numpy()
        difference = 20 * np.log10(np.linalg.norm(ours - theirs) / np.linalg.norm(theirs))
        print(f"nara_wpe's output differs by {difference:.0f} dB from {name}.")


if __name__ == "__main__":
    main()
