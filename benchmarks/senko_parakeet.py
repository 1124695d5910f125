"""Who said what by Senko and transformers' Parakeet, on each file's first microphone. meetings.py runs this.

    python benchmarks/senko_parakeet.py OUTPUT.seglst.json RECORDING...

As in WhisperX, the recogniser hears long pieces that end in pauses, and each word goes to the turn that it lies in.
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
    """Yield the first sample and the audio of each piece, which ends where it is quietest."""
    start = 0
    while len(audio) - start > PIECE[1] + RATE:
        levels = np.diff(audio[start + PIECE[0] : start + PIECE[1] + 1]).reshape(-1, FRAME).var(1)
        end = start + PIECE[0] + FRAME * int(levels.argmin()) + FRAME // 2
        yield start, audio[start:end]
        start = end
    yield start, audio[start:]


def recognise(audio, processor, model):
    """Return the words, each with its text and the time of its start."""
    words = []
    for start, piece in pieces(audio):
        output = model.generate(**processor([piece], sampling_rate=RATE).to(model.dtype), return_dict_in_generate=True)
        _, (tokens,) = processor.decode(output.sequences, durations=output.durations, skip_special_tokens=True)
        for index, token in enumerate(tokens):
            if index == 0 or token["token"].startswith(" "):
                words.append({"text": "", "time": start / RATE + (token["start"] + token["end"]) / 2})
            words[-1]["text"] += token["token"].strip()
    return words


def attribute(name, words, turns):
    """Give each word to the nearest turn, and return the turns as SegLST."""
    texts = [[] for _ in turns]
    for word in words if turns else []:
        distances = [max(turn["start"] - word["time"], word["time"] - turn["end"]) for turn in turns]
        texts[np.argmin(distances)].append(word["text"])
    return [
        {"session_id": name, "speaker": turn["speaker"], "words": " ".join(text)}
        | {"start_time": float(turn["start"]), "end_time": float(turn["end"])}
        for turn, text in zip(turns, texts, strict=True)
    ]


def main(output, *recordings):
    diariser = senko.Diarizer(device="cpu", warmup=False, quiet=True)
    processor = transformers.AutoProcessor.from_pretrained(MODEL)
    dtype = torch.bfloat16 if torch.cpu.get_capabilities().get("avx512_bf16") else torch.float32
    model = transformers.ParakeetForTDT.from_pretrained(MODEL, dtype=dtype)
    segments = []
    for path in map(Path, recordings):
        audio = soundfile.read(path, dtype="float32", always_2d=True)[0][:, 0].copy()
        found = diariser.diarize_samples(audio)
        segments += attribute(path.stem, recognise(audio, processor, model), found["raw_segments"] if found else [])
    Path(output).write_text(json.dumps(segments, indent=1))


if __name__ == "__main__":
    main(*sys.argv[1:])
