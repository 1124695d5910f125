"""The commands. Each is the module of its name, which is imported only when it is chosen, and declares a `COMMAND`."""

SUMMARIES = {
    "demo": "transcribe a bundled noisy clip, with and without beamforming",
    "enhance": "write each recording as one clean channel",
    "transcribe": "print who said what in each recording",
    "diarize": "print who speaks when in each recording",
    "separate": "write a track for each speaker of each recording",
    "stream": "turn live audio on stdin into words, or into clean audio",
    "serve": "answer the requests of OpenAI's transcription API",
    "inspect": "show on one page what happened to a recording",
    "evaluate": "measure the WER on a corpus",
    "score": "score any systems' words, and test whether they differ",
    "simulate": "make an array corpus from clean speech and noise",
    "train": "train a model",
}
