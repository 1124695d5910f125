"""Measure `stream` on meetings: who said what, the lags in real time, and memory.

    python benchmarks/live.py words RECORDING... -o DIR     # then: beamscribe score REFERENCE DIR
    python benchmarks/live.py lags RECORDING [--seconds 100] [--instant]
    python benchmarks/live.py memory RECORDING [--minutes 120]

`words` pipes WAV files through the command as fast as it takes them, and writes the final lines as SegLST.
`lags` plays a 16 kHz recording in real time, in blocks of 16 ms, and needs two idle cores. With --instant it
leaves out the time for computing, and gives the lags of the method alone.
`memory` pipes a recording through the command over and over, and reads the resident size from /proc (Linux) at each
final line. Each takes settings as key=value.
"""

import argparse
import contextlib
import json
import os
import subprocess
import sys
import threading
import time
from pathlib import Path

import numpy as np
import soundfile

import beamscribe
from beamscribe.pipelines.live.assembly import open_stream
from beamscribe.records import RATE

BLOCK = 256
REPORT_EVERY = 10  # minutes
STREAM = [sys.executable, "-m", "beamscribe", "stream"]


def timed_lines(recording, settings):
    """Yield each line that the command writes for a file, with the time at which it came."""
    command = [*STREAM, *settings]
    with recording.open("rb") as stdin, subprocess.Popen(command, stdin=stdin, stdout=subprocess.PIPE) as process:
        yield from ((time.monotonic(), json.loads(line)) for line in process.stdout)
    if process.returncode:
        raise subprocess.CalledProcessError(process.returncode, command)


def words(recordings, settings, arguments):
    arguments.output.mkdir(parents=True, exist_ok=True)
    for recording in recordings:
        before = os.times()
        timed = list(timed_lines(recording, settings))
        after = os.times()
        segments = [
            {"session_id": recording.stem, "speaker": line["speaker"], "words": line["text"]}
            | {"start_time": line["start"], "end_time": line["end"]}
            for _, line in timed
            if line["final"] and line["text"]
        ]
        (arguments.output / f"{recording.stem}.seglst.json").write_text(json.dumps(segments, indent=0))
        info = soundfile.info(recording)
        cpu = after.children_user + after.children_system - before.children_user - before.children_system
        overall = f"{info.duration / (after.elapsed - before.elapsed):.2f} times real time, {info.duration / cpu:.2f}"
        (began, first), (ended, last) = timed[0], timed[-1]
        running = f"{(last['end'] - first['end']) / (ended - began):.2f} times from the first line to the last"
        speeds = f"{overall} per CPU second, start-up included; {running}"
        print(f"{recording.stem}, {info.channels} channels: {speeds}.", flush=True)


def play_in_real_time(stream, mixture):
    """Yield each update, with the seconds since the first sample was spoken."""
    began = time.monotonic()
    for end in range(BLOCK, mixture.shape[1] + 1, BLOCK):
        time.sleep(max(began + end / RATE - time.monotonic(), 0))
        update = stream.push(mixture[:, end - BLOCK : end])
        yield time.monotonic() - began, update
    stream.reset()


def play_instantly(stream, mixture):
    """Yield each update as if it took no time."""
    for end in range(BLOCK, mixture.shape[1] + 1, BLOCK):
        yield end / RATE, stream.push(mixture[:, end - BLOCK : end])


def lags(recordings, settings, arguments):
    mixture = soundfile.read(recordings[0], arguments.seconds * RATE, dtype="float32", always_2d=True)[0].T
    pipeline = beamscribe.load("threads=1", *settings)
    recognisers = pipeline.recogniser, pipeline.first_pass
    stream = open_stream(
        pipeline.settings, pipeline.offline, len(mixture), RATE, lambda: recognisers, is_file=arguments.instant
    )
    play = play_instantly if arguments.instant else play_in_real_time
    stream.push(mixture[:, : 4 * RATE])  # the first calls load and compile kernels
    stream.finish()
    found = {"Audio": [], "Partial words": [], "Final lines": []}
    given = 0
    covered = {}  # by segment, the seconds that its partial words reach
    for now, update in play(stream, mixture):
        if len(update.audio):
            found["Audio"].append(now - given / RATE)
            given += len(update.audio)
        for event in update.events:
            if event.kind == "partial":
                reached = covered.get(event.segment, 0)
                found["Partial words"] += [now - w.end for w in event.words if (w.start + w.end) / 2 > reached]
                covered[event.segment] = max([reached, *(word.end for word in event.words)])
            elif event.kind == "final" and event.words:
                found["Final lines"].append(now - event.end)
    for (name, values), goal in zip(found.items(), (0.25, 1, 2), strict=True):
        figures = "median {:.2f} s, 95th percentile {:.2f}, 99th {:.2f}, at most {:.2f}"
        within = f"{100 * np.mean(np.array(values) <= goal):.1f} % of {len(values)} within {goal} s"
        print(f"{name}: {figures.format(*np.percentile(values, [50, 95, 99, 100]))}; {within}.")


def usage(process):
    """Return a process's resident size in MB, and its CPU seconds."""
    fields = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()
    resident = int(fields[21]) * os.sysconf("SC_PAGE_SIZE") // 2**20
    return resident, (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def memory(recordings, settings, arguments):
    frames, rate = soundfile.read(recordings[0], dtype="int16", always_2d=True)
    command = [*STREAM, f"--channels={frames.shape[1]}", f"--rate={rate}", *settings]
    process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, bufsize=0)

    def feed():
        with contextlib.suppress(BrokenPipeError):
            while True:
                process.stdin.write(frames.tobytes())

    threading.Thread(target=feed, daemon=True).start()
    lines = (line for line in map(json.loads, process.stdout) if line["final"] and line["text"])
    speakers = set()
    try:
        for minutes in range(REPORT_EVERY, arguments.minutes + 1, REPORT_EVERY):
            sizes = []
            while (line := next(lines))["end"] < 60 * minutes:
                speakers.add(line["speaker"])
                sizes.append(usage(process)[0])
            resident = f"median {np.median(sizes):.0f} MB, at most {max(sizes)}"
            cpu = f"{usage(process)[1]:.0f} CPU seconds"
            print(f"{minutes} min: {resident}; {len(sizes)} lines; {len(speakers)} speakers, {cpu} so far", flush=True)
    finally:
        process.kill()


def main():
    measures = {measure.__name__: measure for measure in (words, lags, memory)}
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("measure", choices=measures)
    parser.add_argument("inputs", nargs="+")
    parser.add_argument("-o", "--output", type=Path, default=Path())
    parser.add_argument("--seconds", type=int, default=100)
    parser.add_argument("--instant", action="store_true")
    parser.add_argument("--minutes", type=int, default=120)
    arguments = parser.parse_intermixed_args()
    settings = [word for word in arguments.inputs if "=" in word]
    measures[arguments.measure]([Path(word) for word in arguments.inputs if word not in settings], settings, arguments)


if __name__ == "__main__":
    main()
