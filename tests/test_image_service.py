"""Failures of an OpenAI-compatible image service."""

import base64
import io

import pytest
from PIL import Image

import trope
from tests.support.illustrations import APPLES, SNOW
from tests.support.server import Reply, create_error_reply


def create_image_reply(length=None, delay=0):
    """Return a reply with a PNG file, truncated to `length` bytes."""
    png = io.BytesIO()
    Image.linear_gradient("L").save(png, "PNG")
    content = base64.b64encode(png.getvalue()[:length]).decode()
    return Reply({"data": [{"b64_json": content}]}, delay=delay)


def test_timed_out_request_is_not_sent_again(server):
    server.script = [create_image_reply(delay=30), create_image_reply()]
    with pytest.raises(trope.TropeError, match="`timeout`"):
        trope.illustrate(SNOW, model="m", url=server.url, timeout=1)
    assert len(server.requests) == 1


def test_rate_limited_request_is_sent_again(server):
    server.script = [create_error_reply(429, "Slow down"), create_image_reply()]
    assert trope.illustrate(SNOW, model="m", url=server.url).size == (256, 256)


@pytest.mark.parametrize(
    ("reply", "cause"),
    [
        (Reply(b""), "not a JSON object"),
        (Reply(b"<html>", headers={"Content-Type": "text/html"}), "not a JSON object"),
        (Reply([]), "not a JSON object"),
        (Reply({"error": {"message": "Quota exceeded"}}), "Quota exceeded"),
        (Reply({"data": None}), "no image"),
        (Reply({"data": []}), "no image"),
        (Reply({"data": [{"url": "image.png"}]}), "no image"),
        (Reply({"data": [{"b64_json": None}]}), "no image"),
        (Reply({"data": [{"b64_json": "图"}]}), "no image"),
        (Reply({"data": [{"b64_json": ""}]}), "cannot be decoded"),
        (create_image_reply(length=100), "cannot be decoded"),
        (create_error_reply(400, "Blocked by moderation"), "Blocked by moderation"),
        (create_error_reply(504, "Gateway timeout"), "504"),
    ],
)
def test_bad_reply_fails_only_its_row(server, tmp_path, reply, cause):
    server.script = [reply, create_image_reply()]
    failure, success = trope.illustrate([SNOW, APPLES], tmp_path, model="m", url=server.url)
    assert cause in failure.error
    assert failure.reading == SNOW
    assert [str(path) for path in tmp_path.iterdir()] == [success.image]
    assert len(server.requests) == 2


def test_size_is_limited_only_by_the_service(server):
    server.script = [create_image_reply()]
    trope.illustrate(SNOW, model="m", url=server.url, size=(3840, 2164))
    assert "3840x2164" in str(server.requests[0])
    with pytest.raises(trope.TropeError, match="2048"):
        trope.Drawing(size=(3840, 2160))


@pytest.mark.parametrize("settings_class", [trope.Chat, trope.Drawing])
@pytest.mark.parametrize(
    "url",
    [
        "https://me:hunter2@example.org/v1?api-version=3",
        "https://me:a@hunter2@example.org/v1?api-version=3",
        "https://hunter2@example.org/v1?api-version=3",
        "https://example.org/v1?api-version=3&api_key=hunter2",
    ],
)
def test_repr_hides_the_credentials_in_a_url(settings_class, url):
    settings = settings_class(model="m", url=url)
    assert "hunter2" not in f"{settings} {settings!r}"
    assert "example.org/v1?api-version=3" in repr(settings)
    assert settings.url == url
