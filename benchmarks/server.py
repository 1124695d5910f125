"""Send `beamscribe serve` 200 requests, eight at a time, of which a quarter are broken or abandoned.

    python benchmarks/server.py [--requests 200] [key=value ...]

It starts its own server on a free loopback port, and reads that process's memory and open files from /proc (Linux).
Every good request is an excerpt of the demo clip with a length of its own, by which its answer is known.
"""

import argparse
import http.client
import io
import os
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import openai
import soundfile

from beamscribe.data.storage.checkpoint import ASSETS
from beamscribe.records import RATE

AT_A_TIME = 8
FIRST = 20  # requests, after which the server is first measured
CLIP = soundfile.read(ASSETS / "demo.flac")[0]
FIRST_WORD = (ASSETS / "demo.txt").read_text().split()[0]
KINDS = ["good"] * 15 + ["bad file", "unknown field", "cut-off file", "left while uploading", "left while waiting"]


def excerpt(number):
    """Return a WAV file of 3 to 4 s, which is large enough to go to disk, and its length in seconds."""
    samples = 3 * RATE + 16 * (number * 379 % 1000)
    file = io.BytesIO()
    soundfile.write(file, CLIP[:samples], RATE, "FLOAT", format="WAV")
    return file.getvalue(), samples / RATE


def abandon(port, content, share):
    """Send this share of a request, and hang up."""
    body = b'--b\r\nContent-Disposition: form-data; name="file"; filename="a"\r\n\r\n' + content + b"\r\n--b--\r\n"
    connection = http.client.HTTPConnection("127.0.0.1", port)
    headers = {"Content-Type": "multipart/form-data; boundary=b", "Content-Length": str(len(body))}
    connection.request("POST", "/v1/audio/transcriptions", body[: int(share * len(body))], headers)
    time.sleep(0.2)
    connection.close()


def send(client, number):
    """Make one request, and return its kind and whether it was answered as that kind should be."""
    kind = KINDS[number * 7 % len(KINDS)]
    content, seconds = excerpt(number)
    if kind.startswith("left"):
        abandon(client.base_url.port, content, 0.95 if kind == "left while uploading" else 1)
        return kind, True
    content = {"bad file": np.random.default_rng(number).bytes(2 * 10**6), "cut-off file": content[:30]}.get(
        kind, content
    )
    extra = {"backend": "whisper"} if kind == "unknown field" else {}
    try:
        result = client.audio.transcriptions.create(
            model="whisper-1", file=("talk.wav", content), response_format="diarized_json", extra_body=extra
        )
    except openai.BadRequestError as error:
        return kind, kind != "good" and error.param == ("backend" if extra else "file")
    return kind, kind == "good" and result.duration == seconds and FIRST_WORD in result.text.upper()


def describe(process, folder):
    """Say how much memory a server holds, and how many temporary files, with a name or without."""
    status = Path(f"/proc/{process.pid}/status").read_text()
    resident, peak = (int(re.search(rf"{name}:\s*(\d+)", status)[1]) / 1024 for name in ("VmRSS", "VmHWM"))
    unnamed = [path for path in Path(f"/proc/{process.pid}/fd").iterdir() if str(path.resolve()).startswith(folder)]
    named = [path for path in Path(folder).rglob("*") if path.is_file()]
    return f"{resident:.0f} MB (at most {peak:.0f}), {len(unnamed) + len(named)} temporary files"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("settings", nargs="*")
    parser.add_argument("--requests", type=int, default=200)
    arguments = parser.parse_intermixed_args()
    command = [sys.executable, "-m", "beamscribe", "serve", "--port", "0", *arguments.settings]
    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(1) as reader:
        environment = os.environ | {"TMPDIR": folder, "BEAMSCRIBE_API_KEY": "benchmark"}
        server = subprocess.Popen(command, stderr=subprocess.PIPE, text=True, env=environment)
        try:
            url = next(found[1] for line in server.stderr if (found := re.match(r"Serving at (\S+)", line)))
            log = reader.submit(server.stderr.read)
            direct = openai.DefaultHttpxClient(trust_env=False)
            client = openai.OpenAI(base_url=url, api_key="benchmark", max_retries=0, http_client=direct)
            outcomes = Counter()
            for numbers in (range(FIRST), range(FIRST, arguments.requests)):
                with ThreadPoolExecutor(AT_A_TIME) as pool:
                    outcomes.update(pool.map(lambda number: send(client, number), numbers))
                time.sleep(1)
                print(f"After {numbers.stop} requests: {describe(server, folder)}.")
        finally:
            server.terminate()
            server.wait()
        for (kind, is_right), count in sorted(outcomes.items()):
            print(f"{count:4} {kind}: {'as it should be' if is_right else 'WRONG'}")
        print(f"Tracebacks in the server's log: {log.result().count('Traceback')}.")


if __name__ == "__main__":
    main()
