"""The replies of the shared server's scripted reader and vision model."""

import threading
from contextlib import contextmanager

from tests.support.server import create_chat_reply
from tests.test_reading import GOOD, TEXT

CONCEPTS = (
    GOOD | {"grounding": "The snow is pervasive and encompassing."},
    GOOD | {"grounding": "The snow is soft.", "scene": "A child sinks into powdery snow."},
    GOOD | {"grounding": "The snow is quiet.", "scene": "One fox pauses in snow at dawn."},
)
RIVER_TEXT = "Her grief was a river that flooded the house."
RIVER_OUTPUT = {
    "tenor": "grief",
    "vehicle": ["river"],
    "grounding": "Her grief is overwhelming.",
    "draw_vehicle": False,
    "scene": "A woman bent with grief in a dark kitchen.",
}
ARTICLE = f"{TEXT} The shop opens at nine. {RIVER_TEXT} The bus leaves from stop four."
VISION_OUTPUT = {
    "description": "A cup of coffee is shown as a <b>battery</b>.",
    "translation": "Coffee is the morning's battery.",
}


def get_requested_fields(request):
    return request["response_format"]["json_schema"]["schema"]["properties"]


def create_reader_reply(request):
    """Reply with the first concept whose scene the message does not already contain."""
    if "names" in get_requested_fields(request):
        return create_chat_reply({"names": [], "descriptions": []})
    message = request["messages"][-1]["content"]
    if RIVER_TEXT in message.splitlines()[0]:
        return create_chat_reply(RIVER_OUTPUT)
    new_concepts = [concept for concept in CONCEPTS if concept["scene"] not in message]
    return create_chat_reply(new_concepts[0])


def create_vision_reply(request):
    """Describe an advertisement, or give the judge its first choice, so that every image fails."""
    fields = get_requested_fields(request)
    if "answer" in fields:
        return create_chat_reply({"answer": fields["answer"]["enum"][0]})
    return create_chat_reply(VISION_OUTPUT)


@contextmanager
def replace_script(chat_server, reply):
    original_script = chat_server.script
    chat_server.requests.clear()
    chat_server.script = [reply]
    try:
        yield
    finally:
        chat_server.script = original_script


@contextmanager
def block_replies(chat_server):
    """Make a scripted server hold its replies, and with them a queue's worker, during a block."""
    (create_reply,) = chat_server.script
    is_released = threading.Event()

    def reply_when_released(request):
        is_released.wait(300)
        return create_reply(request)

    with replace_script(chat_server, reply_when_released):
        try:
            yield
        finally:
            is_released.set()
