"""A scripted vision model that answers the judge's questions."""

import base64
import io
import re

from PIL import Image

from tests.support.server import create_chat_reply


def decode_image(request):
    data_url = request["messages"][1]["content"][0]["image_url"]["url"]
    return Image.open(io.BytesIO(base64.b64decode(data_url.partition(",")[2])))


def get_question(request):
    return request["messages"][1]["content"][1]["text"]


def create_vision_script(grounding, get_faults):
    """Return a function for `ScriptedServer.script`.

    Args:
        grounding: the meaning that passes.
        get_faults: maps an image to the questions that it fails: "tenor", "vehicle", "meaning".
    """

    def answer_question(request):
        question = get_question(request)
        if "Which quality" in question:
            return create_chat_reply({"answer": "cruel and ruthless"})
        faults = get_faults(decode_image(request))
        if "Which meaning" in question:
            choices = re.findall(r"^([A-D])\. (.*)$", question, re.MULTILINE)
            is_passed = "meaning" not in faults
            answer = next(label for label, text in choices if (text == grounding) == is_passed)
        elif "literally" in question:
            answer = "yes" if "vehicle" in faults else "no"
        else:
            answer = "no" if "tenor" in faults else "yes"
        return create_chat_reply({"answer": answer})

    return answer_question
