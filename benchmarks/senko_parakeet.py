"""Who said what by Senko and transformers' Parakeet, on each file's first microphone. meetings.py runs this.

    python benchmarks/senko_parakeet.py OUTPUT.seglst.json RECORDING...

The recogniser hears each of Senko's turns alone. WhisperX's way, long pieces whose words are then given to the turns,
loses more words.
"""

import json
import sys
from pathlib import Path

import numpy as np
import senko
import soundfile
import torch
import transformers

MODEL = "nvidia/parakeet-tdt-0.6b-v3"
RATE = 16000
PIECE = (10 * RATE, 22 * RATE)  # the least and the most
FRAME = RATE // 5


def pieces(audio):
    """Cut a long turn where it is quietest."""
    start = 0
    while len(audio) - start > PIECE[1] + RATE:
        levels = np.diff(audio[start + PIECE[0] : start + PIECE[1] + 1]).reshape(-1, FRAME).var(1)
        end = start + PIECE[0] + FRAME * int(levels.argmin()) + FRAME // 2
        yield audio[start:end]
        start = end
    yield audio[start:]


def recognise(audio, processor, model):
    """Return the words of a turn."""
    texts = []
    for piece in pieces(audio):
        output = model.generate(**processor([piece], sampling_rate=RATE).to(model.dtype), max_new_tokens=1000)
        texts += processor.batch_decode(output.sequences, skip_special_tokens=True)
    return " ".join(texts)


def main(output, *recordings):
    transformers.logging.disable_progress_bar()
    diariser = senko.Diarizer(device="cpu", warmup=False, quiet=True)
    processor = transformers.AutoProcessor.from_pretrained(MODEL)
    dtype = torch.bfloat16 if torch.cpu.get_capabilities().get("avx512_bf16") else torch.float32
    model = transformers.ParakeetForTDT.from_pretrained(MODEL, dtype=dtype)
    segments = []
    for path in map(Path, recordings):
        audio = soundfile.read(path, dtype="float32", always_2d=True)[0][:, 0].copy()
        found = diariser.diarize_samples(audio)
        for turn in found["merged_segments"] if found else []:
            words = recognise(audio[int(turn["start"] * RATE) : int(turn["end"] * RATE)], processor, model)
            times = {"start_time": float(turn["start"]), "end_time": float(turn["end"])}
            segments.append({"session_id": path.stem, "speaker": turn["speaker"], **times, "words": words})
    Path(output).write_text(json.dumps(segments, indent=1))


if __name__ == "__main__":
    main(*sys.argv[1:])
