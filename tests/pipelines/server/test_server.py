"""The server on a free loopback port, with OpenAI's own client."""

import base64
import http.client
import io
import json
import os
import re
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import openai
import pytest
import soundfile

import beamscribe
from beamscribe.backend.recogniser import Recogniser
from beamscribe.errors import ConfigError
from beamscribe.pipelines.server import listener
from beamscribe.pipelines.server.access import check_address, check_caller
from beamscribe.pipelines.server.app import Limits, create_app
from beamscribe.pipelines.server.errors import ApiError
from beamscribe.pipelines.server.listener import base_url, http_server, listen
from beamscribe.records import Hypothesis, Word

LIMITS = Limits(upload_bytes=2 * 10**6, audio_seconds=30, requests=4)
PATIENCE = 120  # seconds after which a test that hangs fails


class Lengths(Recogniser):
    """Says how long each waveform is, once `may_answer` is set."""

    def __init__(self):
        self.calls = 0
        self.was_called = threading.Event()
        self.may_answer = threading.Event()
        self.may_answer.set()

    def recognise(self, waveforms, best=1):
        self.calls += 1
        self.was_called.set()
        assert self.may_answer.wait(PATIENCE)
        return [[Hypothesis((Word(str(len(waveform)), 0.1, 0.5, 0.5),))] for waveform in waveforms]


def wav(audio, kind="WAV"):
    file = io.BytesIO()
    soundfile.write(file, np.asarray(audio).T, 16000, format=kind)
    return file.getvalue()


def client_of(url, key="none"):
    return openai.OpenAI(
        base_url=url, api_key=key, max_retries=0, http_client=openai.DefaultHttpxClient(trust_env=False)
    )


@contextmanager
def serving(pipeline, key="", **limits):
    with listen("127.0.0.1", 0) as socket:
        server = http_server(create_app(pipeline, replace(LIMITS, **limits), key))
        thread = threading.Thread(target=server.run, args=([socket],))
        url = base_url(socket)
        thread.start()
        try:
            with client_of(url, key or "none") as client:
                yield client
        finally:
            server.should_exit = True
            thread.join()


@pytest.fixture(scope="module")
def client(pipeline):
    with serving(pipeline) as client:
        yield client


@pytest.fixture
def stand_in():
    pipeline = beamscribe.load("device=cpu", "speakers=1", "frontend=reference")
    pipeline.recogniser = Lengths()
    return pipeline


def transcribe(client, content, **fields):
    return client.audio.transcriptions.create(**{"model": "whisper-1", "file": ("talk.wav", content)} | fields)


def refusal(client, content, **fields):
    with pytest.raises(openai.APIStatusError) as caught:
        transcribe(client, content, **fields)
    return caught.value


def post(client, content, sent=None):
    """Send a request's first `sent` bytes, and return its connection."""
    body = b'--b\r\nContent-Disposition: form-data; name="file"; filename="a"\r\n\r\n' + content + b"\r\n--b--\r\n"
    connection = http.client.HTTPConnection("127.0.0.1", client.base_url.port, timeout=PATIENCE)
    headers = {"Content-Type": "multipart/form-data; boundary=b", "Content-Length": str(len(body))}
    connection.request("POST", "/v1/audio/transcriptions", body[:sent], headers)
    return connection


def test_an_array_recording_gives_the_words_and_times_of_transcribe(client, pipeline, scene):
    content = wav(scene[:3, :48000])
    expected = pipeline.transcribe(io.BytesIO(content))
    found = transcribe(client, content, response_format="verbose_json", timestamp_granularities=["word", "segment"])
    assert len(expected.words) > 3
    assert (found.text, found.duration) == (expected.text, 3)
    assert [(w.word, w.start, w.end) for w in found.words] == [(w.text, w.start, w.end) for w in expected.words]
    assert [segment.text for segment in found.segments] == [segment.text for segment in expected.segments]
    openai.types.audio.TranscriptionVerbose.model_validate(found.to_dict())


def test_each_format_holds_the_words(stand_in, voice):
    content = wav(voice[:24000])
    with serving(stand_in) as client:
        assert transcribe(client, content, language="en", prompt="Ann", temperature=0.2).text == "24000"
        assert transcribe(client, content, include=["logprobs"]).logprobs[0].logprob == pytest.approx(-0.6931)
        assert transcribe(client, content, response_format="text") == "24000\n"
        assert re.fullmatch(r"1\n00:00:00,100 --> \S+\n24000\n\n", transcribe(client, content, response_format="srt"))
        assert transcribe(client, content, response_format="vtt").startswith("WEBVTT\n\n00:00:00.100 --> ")
        chunking = {"type": "server_vad", "threshold": 0.5}
        diarized = transcribe(client, content, response_format="diarized_json", chunking_strategy=chunking)
        assert [(s.speaker, s.start, s.end, s.text) for s in diarized.segments] == [("A", 0.1, 0.5, "24000")]
        openai.types.audio.TranscriptionDiarized.model_validate(diarized.to_dict())
        delta, done = transcribe(client, content, stream=True)
        assert delta.delta == done.text == "24000"
        assert [model.id for model in client.models.list()] == ["wrbn"]


def test_a_known_speaker_is_named_and_no_other_takes_that_name(client, voice, second_voice):
    call = np.zeros((2, len(voice) + len(second_voice)))
    call[0, : len(voice)] = voice
    call[1, len(voice) :] = second_voice
    sample = "data:audio/wav;base64," + base64.b64encode(wav(second_voice)).decode()
    known = {"known_speaker_names": ["A"], "known_speaker_references": [sample]}
    found = transcribe(client, wav(call), response_format="diarized_json", **known)
    assert list(dict.fromkeys(segment.speaker for segment in found.segments)) == ["B", "A"]


@pytest.mark.parametrize(
    ("fields", "code", "param"),
    [
        ({"extra_body": {"backend": "whisper"}}, "unknown_parameter", "backend"),
        ({"response_format": "pdf"}, "invalid_value", "response_format"),
        ({"temperature": 7}, "invalid_value", "temperature"),
        ({"known_speaker_names": ["Ann"]}, "invalid_value", "known_speaker_names"),
        (
            {"known_speaker_names": ["Ann"], "known_speaker_references": ["ann.wav"]},
            "invalid_value",
            "known_speaker_references",
        ),
        (
            {"known_speaker_names": ["Ann"], "known_speaker_references": ["data:;base64,AAAA"]},
            "invalid_value",
            "known_speaker_references",
        ),
    ],
)
def test_a_wrong_field_is_named(client, fields, code, param):
    error = refusal(client, wav(np.zeros(1600)), **fields)
    assert (error.status_code, error.type, error.code, error.param) == (400, "invalid_request_error", code, param)


def test_a_file_that_cannot_be_used_is_refused_with_the_cause(client):
    causes = {b"": "is empty", b"minutes of the meeting": "audio: ", wav(np.zeros(31 * 16000), "FLAC"): "limit of 30 s"}
    for content, cause in causes.items():
        error = refusal(client, content)
        assert (error.status_code, error.param) == (400, "file")
        assert cause in error.body["message"]
    too_large = refusal(client, bytes(LIMITS.upload_bytes + 1))
    assert (too_large.status_code, too_large.code) == (413, "file_too_large")


def test_an_upload_of_unstated_length_is_held_to_the_limit(client):
    connection = http.client.HTTPConnection("127.0.0.1", client.base_url.port, timeout=PATIENCE)
    chunks = [b'--b\r\nContent-Disposition: form-data; name="file"; filename="a"\r\n\r\n', bytes(LIMITS.upload_bytes)]
    connection.request("POST", "/v1/audio/transcriptions", chunks, {"Content-Type": "multipart/form-data; boundary=b"})
    assert connection.getresponse().status == 413
    connection.close()


def test_a_path_is_not_opened(client, save, voice):
    connection = http.client.HTTPConnection("127.0.0.1", client.base_url.port, timeout=PATIENCE)
    form = {"Content-Type": "application/x-www-form-urlencoded"}
    connection.request("POST", "/v1/audio/transcriptions", f"file={save('talk.wav', voice)}", form)
    assert json.load(connection.getresponse())["error"]["message"] == "file: must be an uploaded file, not its name."
    connection.close()


def test_another_endpoint_gets_the_apis_error(client):
    with pytest.raises(openai.NotFoundError, match="answers POST /v1/audio/transcriptions"):
        client.files.list()


def test_concurrent_requests_each_get_their_own_result(stand_in, voice):
    lengths = range(20000, 24000, 500)
    with serving(stand_in) as client, ThreadPoolExecutor(LIMITS.requests) as pool:
        texts = list(pool.map(lambda length: transcribe(client, wav(voice[:length])).text, lengths))
    assert texts == list(map(str, lengths))


def test_a_full_queue_refuses_and_an_abandoned_request_leaves_it_undone(stand_in, voice):
    recogniser = stand_in.recogniser
    recogniser.may_answer.clear()
    content = wav(voice[:24000])
    with serving(stand_in, requests=3) as client:
        running = post(client, content)
        assert recogniser.was_called.wait(PATIENCE)
        waiting, uploading = post(client, content), post(client, content, sent=1000)
        while (error := refusal(client, b"", response_format="pdf")).status_code != 429:
            pass
        assert (error.code, error.response.headers["retry-after"]) == ("rate_limit_exceeded", "5")
        waiting.close()
        uploading.close()
        while refusal(client, b"", response_format="pdf").status_code == 429:
            pass
        recogniser.may_answer.set()
        assert json.load(running.getresponse())["text"] == "24000"
        running.close()
        assert transcribe(client, content).text == "24000"
    assert recogniser.calls == 2


def test_a_stalled_upload_loses_its_place(stand_in):
    with serving(stand_in, stall_seconds=0.05) as client:
        connection = post(client, bytes(2000), sent=1000)
        assert connection.getresponse().status == 408
        connection.close()


def test_a_bug_gives_the_apis_error_and_the_server_goes_on(stand_in, voice):
    with serving(stand_in) as client:
        stand_in.recogniser = object()
        assert refusal(client, wav(voice[:24000])).type == "server_error"
        stand_in.recogniser = Lengths()
        with client_of(client.base_url) as other:
            assert transcribe(other, wav(voice[:24000])).text == "24000"


def test_with_a_key_only_its_bearer_is_served(stand_in, voice):
    with serving(stand_in, key="right") as client:
        assert refusal(client.with_options(api_key="wrong"), wav(voice[:24000])).code == "invalid_api_key"
        assert transcribe(client, wav(voice[:24000])).text == "24000"


def test_without_a_key_foreign_web_pages_are_refused():
    check_caller({"host": "[::1]:8000", "origin": "http://localhost:3000"}, "")
    for headers in ({"host": "example.org:8000"}, {"origin": "https://example.org"}, {"origin": "null"}, {"host": "["}):
        with pytest.raises(ApiError, match="without a key"):
            check_caller(headers, "")


def test_only_loopback_may_be_served_without_a_key(cli, monkeypatch):
    for host in ("127.0.0.1", "::1", "localhost"):
        check_address(host, "")
    for host in ("0.0.0.0", "::", "", "192.0.2.1", "localhost.example.org"):
        check_address(host, "key")
        with pytest.raises(ConfigError, match="BEAMSCRIBE_API_KEY"):
            check_address(host, "")
    monkeypatch.setattr(listener, "listen", lambda host, port: pytest.fail("A socket was asked for."))
    monkeypatch.setenv("BEAMSCRIBE_API_KEY", " ")
    status, _, (message,) = cli("serve", "--host", "0.0.0.0")
    assert status == 2
    assert "BEAMSCRIBE_API_KEY" in message


def test_a_port_in_use_is_reported(cli, client):
    status, _, (message,) = cli("serve", "--port", client.base_url.port)
    assert status == 2
    assert "Choose another --port" in message


def test_the_command_serves_the_manuals_example_until_it_is_interrupted(
    save, scene, said, tmp_path, monkeypatch, capsys
):
    save("meeting.wav", scene[:, :48000])
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("BEAMSCRIBE_API_KEY", raising=False)
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    manual = (Path(__file__).parents[3] / "docs/server.md").read_text(encoding="utf-8")
    example = re.search(r"```py\n(.*?)```", manual, re.DOTALL)[1]
    command = [sys.executable, "-m", "beamscribe", "serve", "--port", "0", "backend=wrbn", "lm=none"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        try:
            url = re.fullmatch(r"Serving at (http://127\.0\.0\.1:\d+/v1)\n", process.stderr.readline())[1]
            assert example.count('base_url="http://127.0.0.1:8000/v1"') == 1
            exec(example.replace("http://127.0.0.1:8000/v1", url), {})
        finally:
            os.kill(process.pid, signal.SIGINT)
        assert "Traceback" not in process.stderr.read()
    assert re.match(rf"A [\d.]+ {said.split()[0]} ", capsys.readouterr().out)
