"""Replies of OpenAI-compatible servers: a scripted server, and a real llama.cpp."""

import base64
import io
import json
import os
import shutil
import signal
import subprocess
import sys
import threading
import time
from dataclasses import replace

import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

import trope
from benchmarks import llama_cpp
from tests.support.requirements import SMALL_CHAT, require_model, require_resource
from tests.support.server import Reply, create_chat_reply, create_error_reply
from tests.test_reading import GOOD, TEXT
from trope import TropeError
from trope.models.chat.completion import parse_completion
from trope.models.openai_client import create_client

GOOD_JSON = json.dumps(GOOD)
OTHER_JSON = json.dumps(GOOD | {"scene": "A different scene with a draft."})
GOOD_REPLY = create_chat_reply(GOOD)
REASONING_REPLY = create_chat_reply("", reasoning="Let me see.")
TRUNCATED_REPLY = create_chat_reply('{"tenor": "sn', "length")
MISTRAL_PARTS = [
    {"type": "thinking", "thinking": [{"type": "text", "text": OTHER_JSON}]},
    {"type": "text", "text": GOOD_JSON[:20]},
    {"type": "text", "text": GOOD_JSON[20:]},
]


@pytest.fixture
def run_explain(server):
    def run_script(*script, text=TEXT, timeout=30):
        server.script = list(script)
        return trope.explain(text, reader=trope.Chat("scripted", server.url, timeout=timeout))

    return run_script


@pytest.mark.parametrize(
    "reply",
    [
        create_chat_reply(f"Here you are:\n```json\n{GOOD_JSON}\n```"),
        create_chat_reply(f"In the form {{tenor, vehicle}}: {GOOD_JSON} (see {{above}})"),
        create_chat_reply({key: value for key, value in GOOD.items() if key != "draw_vehicle"}),
        create_chat_reply(f"<think>{OTHER_JSON}</think>{GOOD_JSON}"),
        create_chat_reply(GOOD, reasoning_content=OTHER_JSON),
        create_chat_reply(None, reasoning_content=GOOD_JSON),
        create_chat_reply("", reasoning=GOOD_JSON),
        create_chat_reply(MISTRAL_PARTS),
        replace(GOOD_REPLY, headers={"Content-Type": "text/plain"}, keep_alive_count=2),
    ],
    ids=[
        "code fence",
        "braces in prose",
        "optional field omitted",
        "think tags",
        "draft in reasoning",
        "json in reasoning_content",
        "json in reasoning",
        "content parts",
        "keep-alive newlines",
    ],
)
def test_uses_a_valid_answer_in_any_layout(run_explain, server, reply):
    assert run_explain(reply).scene == GOOD["scene"]
    assert len(server.requests) == 1


@pytest.mark.parametrize(
    "first_replies",
    [
        [create_chat_reply("Snow is like a blanket.")],
        [create_chat_reply("")],
        [create_chat_reply(f"Not {OTHER_JSON} but {GOOD_JSON}")],
        [create_chat_reply(OTHER_JSON, "length")],
        [create_chat_reply(None, "length", reasoning_content=OTHER_JSON)],
        [create_chat_reply(f"<think>{OTHER_JSON} or else", "length")],
        [create_error_reply(429, "Slow down"), create_error_reply(503, "Loading")],
    ],
    ids=["prose", "empty", "two answers", "truncated", "truncated draft", "open think", "busy"],
)
def test_retries_an_unusable_reply(run_explain, server, first_replies):
    assert run_explain(*first_replies, GOOD_REPLY).scene == GOOD["scene"]
    assert len(server.requests) == len(first_replies) + 1


def reply_like_ollama(request):
    if "max_tokens" not in request:
        return create_chat_reply(" " * 99, "length")
    return GOOD_REPLY if request.get("reasoning_effort") == "none" else REASONING_REPLY


def reply_like_openai_reasoning_model(request):
    for name in ("temperature", "max_tokens"):
        if name in request:
            return create_error_reply(400, f"Unsupported parameter: '{name}'")
    return GOOD_REPLY if request["max_completion_tokens"] > 4000 else TRUNCATED_REPLY


def reply_like_deepseek(request):
    if request["response_format"]["type"] == "json_schema":
        return create_error_reply(400, "This response_format type is unavailable now")
    has_schema = '"properties"' in request["messages"][0]["content"]
    return GOOD_REPLY if has_schema else create_chat_reply("{}")


def reply_without_response_format(request):
    if "response_format" in request:
        return Reply({"detail": [{"loc": ["body", "response_format"], "msg": "extra field"}]}, 422)
    return GOOD_REPLY


def reply_like_gemini_pro(request):
    if "reasoning_effort" in request:
        return create_error_reply(400, "This model only works in thinking mode")
    return GOOD_REPLY if request["max_tokens"] > 4000 else create_chat_reply(None, "length")


def reply_with_small_context(request):
    if request.get("max_tokens", request.get("max_completion_tokens")) > 2048:
        return create_error_reply(400, "max_tokens is too large")
    if "chat_template_kwargs" in request:
        return create_error_reply(400, 'Unknown name "chat_template_kwargs"')
    return GOOD_REPLY if request.get("reasoning_effort") == "none" else TRUNCATED_REPLY


@pytest.mark.parametrize(
    ("reply", "later_request_count"),
    [
        (reply_like_ollama, 2),
        (reply_like_openai_reasoning_model, 1),
        (reply_like_deepseek, 1),
        (reply_without_response_format, 1),
        (reply_like_gemini_pro, 1),
        (reply_with_small_context, 5),
    ],
)
def test_finds_the_options_that_a_server_accepts(server, reply, later_request_count):
    server.script = [reply]
    reader = trope.Reader.from_pretrained("scripted", url=server.url)
    assert reader.read(TEXT).scene == GOOD["scene"]
    server.requests.clear()
    assert reader.read(TEXT).scene == GOOD["scene"]
    assert len(server.requests) == later_request_count


@pytest.mark.parametrize(
    ("reply", "cause", "request_count"),
    [
        (create_chat_reply("Snow is like a blanket."), "other than the requested JSON", 2),
        (create_chat_reply(GOOD | {"vehicle": 7}), "vehicle Input should be a valid array", 2),
        (create_chat_reply(GOOD | {"scene": "Snow \ud83d"}), "other than the requested JSON", 2),
        (create_chat_reply(None), "the message is empty", 2),
        (REASONING_REPLY, "reasoning and no answer", 2),
        (create_chat_reply('{"tenor": "snow"' + " " * 99, "length"), "length limit", 1),
        (TRUNCATED_REPLY, "length limit", 3),
        (create_chat_reply(None, refusal="I cannot help"), "refused (I cannot help)", 1),
        (create_chat_reply(GOOD, "content_filter"), "refused (content filter)", 1),
        (create_error_reply(500, "Broken"), "HTTP 500: Broken", 3),
        (create_error_reply(429, "No quota"), "HTTP 429: No quota", 3),
        (create_error_reply(404, "No such model"), "model's name", 1),
        (create_error_reply(400, "Too long \ud83d"), "HTTP 400: Too long", 1),
        (Reply([{"error": {"message": "Bad model"}}], 400), "HTTP 400: Bad model", 1),
        (Reply(b""), "empty response", 1),
        (Reply(b"\n \n"), "empty response", 1),
        (Reply(b'{"choices": [{"mess'), "not JSON", 1),
        (Reply(b"\xff\xfe<html>"), "not JSON", 1),
        (Reply(b"<h1>Sign in</h1>", headers={"Content-Type": "text/html"}), "Sign in", 1),
        (Reply(b"not gzip", headers={"Content-Encoding": "gzip"}), "The server at", 3),
        (Reply(None), "no chat completion", 1),
        (Reply({"status": "ok"}), "no chat completion", 1),
        (Reply({"choices": [None]}), "no chat completion", 1),
        (Reply({"choices": [{"message": None}]}), "no message", 1),
        (Reply({"error": {"message": "Overloaded"}}), "reported an error: Overloaded", 1),
        (Reply({"error": "No model loaded"}), "reported an error: No model loaded", 1),
        (Reply({"choices": [{"error": {"message": "Upstream"}}]}), "error: Upstream", 1),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_reply_fails_only_its_row(run_explain, server, reply, cause, request_count):
    def reply_by_text(request):
        return reply if "BAD" in json.dumps(request) else GOOD_REPLY

    first, failure, last = run_explain(reply_by_text, text=[TEXT, f"BAD: {TEXT}", TEXT])
    assert first.scene == last.scene == GOOD["scene"]
    assert cause in failure.error.encode().decode()
    assert len(server.requests) == 2 + request_count


COMPLETION_KEYS = "choices message content error text type thinking refusal finish_reason".split()  # noqa: SIM905
JSON_VALUES = st.recursive(
    st.none() | st.integers() | st.sampled_from(["", "text", "length", "<think>"]),
    lambda children: (
        st.lists(children, max_size=2) | st.dictionaries(st.sampled_from(COMPLETION_KEYS), children)
    ),
    max_leaves=8,
)


@given(JSON_VALUES)
def test_any_json_parses_or_raises_trope_error(value):
    with create_client("http://127.0.0.1/v1", timeout=1) as client:  # sends nothing
        in_content = {"choices": [{"message": {"content": value}}]}
        for body in (value, {"choices": [value]}, {"choices": [{"message": value}]}, in_content):
            try:
                completion = parse_completion(client, json.dumps(body).encode())
            except TropeError as error:
                assert str(error).startswith("The server at 127.0.0.1")
            else:
                assert isinstance(completion.content, str)


def test_waits_for_retry_after(run_explain):
    started = time.monotonic()
    run_explain(Reply({}, 429, {"Retry-After": "1"}), GOOD_REPLY)
    assert time.monotonic() - started >= 1


@pytest.mark.parametrize("stall", [{"delay": 60}, {"keep_alive_count": 3000}], ids=str)
def test_stalled_response_times_out(run_explain, server, stall):
    with pytest.raises(TropeError, match=r"did not answer in 0\.3 s.*`timeout`"):
        run_explain(replace(GOOD_REPLY, **stall), timeout=0.3)
    assert len(server.requests) == 3


@pytest.mark.skipif(os.name == "nt", reason="sends SIGINT")
def test_ctrl_c_ends_the_command_while_the_server_hangs(server):
    has_request = threading.Event()

    def reply_never(_):
        has_request.set()
        return replace(GOOD_REPLY, delay=600)

    server.script = [reply_never]
    texts = [f"{TEXT} Day {day}." for day in range(9)]
    command = [sys.executable, "-m", "trope", "explain", *texts]
    with subprocess.Popen(
        [*command, "--reader", "scripted", "--reader-url", server.url],
        stderr=subprocess.PIPE,
        # A background test run ignores SIGINT, and the child would inherit that.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as process:
        try:
            assert has_request.wait(120)
            process.send_signal(signal.SIGINT)
            _, stderr = process.communicate(timeout=2)
        finally:
            process.kill()
    assert process.returncode == 130
    assert b"Traceback" not in stderr


def test_image_service_generates_without_binding(server, tmp_path):
    png = io.BytesIO()
    Image.new("RGB", (32, 16), "red").save(png, "PNG")
    image_reply = Reply({"data": [{"b64_json": base64.b64encode(png.getvalue()).decode()}]})
    server.script = [create_error_reply(400, "Unknown parameter: 'response_format'"), image_reply]
    reading_fields = {"grounding": "It is deep.", "scene": "Snow."}
    illustration = trope.illustrate(TEXT, tmp_path, model="m", url=server.url, **reading_fields)
    assert Image.open(illustration.image).getpixel((0, 0)) == (255, 0, 0)
    assert server.requests[-1]["prompt"] == "Snow. It is deep."
    assert "binding" in illustration.notes[0]


def test_reads_through_a_real_llama_cpp_server(tmp_path):
    require_resource(shutil.which("llama-server"), "llama-server")
    llama_cpp.convert_to_gguf(require_model(SMALL_CHAT), tmp_path / "model.gguf")
    with llama_cpp.start_server(tmp_path / "model.gguf") as url:
        # Without our grammar, a model this small cannot reliably leave the vehicle out.
        reading = trope.explain(
            "Our landlord is a leech.", reader=trope.Chat("smol", url), keep_vehicle=True
        )
    assert "landlord" in reading.tenor
    assert "leech" in " ".join(reading.vehicle)
