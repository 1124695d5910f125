"""The same jobs done with other tools from PyPI, written as their documentation shows. speed.py runs these.

python benchmarks/peers.py nara_wpe|wav2vec2|pyroomacoustics|jiwer ARGUMENT...
"""

import sys
from pathlib import Path


def files(path):
    return sorted(Path(path).rglob("*.wav")) if Path(path).is_dir() else [Path(path)]


def nara_wpe(source, folder):
    """Dereverberation alone: 512/128 frames, 10 taps, delay 3, 3 iterations."""
    import soundfile
    from nara_wpe.utils import istft, stft
    from nara_wpe.wpe import wpe_v8

    Path(folder).mkdir(exist_ok=True)
    for path in files(source):
        spectrum = stft(soundfile.read(path, always_2d=True)[0].T, size=512, shift=128).transpose(2, 0, 1)
        soundfile.write(Path(folder, path.name), istft(wpe_v8(spectrum).transpose(1, 2, 0)[0], 512, 128), 16000)


def wav2vec2(source):
    """One microphone, greedy, in bfloat16 where beamscribe uses it too."""
    import soundfile
    import torch
    from transformers import AutoModelForCTC, AutoProcessor

    name = "facebook/wav2vec2-base-960h"
    dtype = torch.bfloat16 if torch.cpu._is_avx512_bf16_supported() else torch.float32
    processor, model = AutoProcessor.from_pretrained(name), AutoModelForCTC.from_pretrained(name, dtype=dtype).eval()
    for path in files(source):
        for block in soundfile.blocks(path, 20 * 16000, dtype="float32", always_2d=True):
            values = processor(block[:, 0], sampling_rate=16000, return_tensors="pt").input_values
            with torch.inference_mode():
                print(processor.batch_decode(model(values.to(dtype)).logits.argmax(-1))[0] if len(block) > 800 else "")


def pyroomacoustics(speech, noise, folder, count, rooms, channels):
    """A talker and one point noise in rooms like `simulate`'s, each computed once; no diffuse noise."""
    import numpy as np
    import pyroomacoustics as pra
    import soundfile
    from scipy.signal import fftconvolve

    rng, count, rooms = np.random.default_rng(0), int(count), int(rooms)
    utterances = sorted(path for path in Path(speech).rglob("*") if path.suffix in (".wav", ".flac", ".opus", ".ogg"))
    noises = [
        soundfile.read(path)[0]
        for path in sorted(Path(noise).rglob("*"))
        if path.suffix in (".wav", ".flac", ".opus", ".ogg")
    ]
    Path(folder).mkdir(exist_ok=True)
    for number, index in enumerate(np.resize(rng.permutation(len(utterances)), count)):
        if number * rooms % count < rooms:
            size = np.exp(rng.uniform(np.log([3.5, 3, 2.4]), np.log([10, 8, 4])))
            absorption, order = pra.inverse_sabine(rng.uniform(0.2, 0.6), size)
            room = pra.ShoeBox(size, 16000, materials=pra.Material(absorption), max_order=order)
            circle = pra.circular_2D_array(size[:2] / 2, int(channels), 0, 0.1)
            room.add_microphone_array(np.vstack([circle, np.ones(int(channels))]))
            for place in rng.uniform(0.3, size - 0.3, (2, 3)):
                room.add_source(place)
            room.compute_rir()
        dry = soundfile.read(utterances[index])[0]
        sources = dry, np.resize(noises[rng.integers(len(noises))], len(dry))
        wanted, unwanted = (
            np.stack([fftconvolve(x, mic[n])[: len(dry)] for mic in room.rir]) for n, x in enumerate(sources)
        )
        unwanted *= wanted.std() / (unwanted.std() + 1e-12) * 10 ** (-rng.uniform(0, 15) / 20)
        for name, audio in {"audio": wanted + unwanted, "speech": wanted, "noise": unwanted}.items():
            soundfile.write(Path(folder, f"{number}.{name}.wav"), audio.T / 8, 16000)


def jiwer(*paths):
    """The counts alone, with no interval."""
    from jiwer import process_words

    said, heard = ([line.partition("\t")[2] for line in Path(path).read_text().splitlines()] for path in paths)
    print(process_words(said, heard).wer)


if __name__ == "__main__":
    globals()[sys.argv[1]](*sys.argv[2:])
