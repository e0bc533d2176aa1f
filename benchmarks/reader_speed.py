"""The default reader's speed, beside llama.cpp with the same model, bits, prompt and threads.

    pip install llama-cpp-python    # builds llama.cpp for this CPU
    python -m benchmarks.reader_speed SENTENCES.txt model.gguf

The model is converted to `model.gguf` if that file is missing. llama.cpp keeps the prompt's KV
cache, and has a grammar with the same fields and word limits. It has no banned words and no
retries, which trope's times include. Its Python interface reads one sentence at a time.
"""

import argparse
import json
from functools import partial
from pathlib import Path
from statistics import median

import torch
from llama_cpp import Llama, LlamaGrammar

import trope
from benchmarks.llama_cpp import convert_to_gguf
from benchmarks.report import print_hardware, time_call
from trope.reading import grammar
from trope.reading.prompt import create_prompt
from trope.reading.reader import DEFAULT_MODEL
from trope.reading.record import MAX_SCENE_WORDS
from trope.reading.request import ReadingRequest

SINGLE_SENTENCE_COUNT = 3
BATCH_SENTENCE_COUNT = 32
VALUE_RULES = rf"""
word ::= [A-Za-z0-9] [A-Za-z0-9'-]{{0,19}} ","?
phrase ::= "\"" [^"\\\n]{{1,48}} "\""
kind ::= "\"metaphor\"" | "\"literal\""
list ::= "[" (phrase (", " phrase){{0,{grammar.MAX_VEHICLES - 1}}})? "]"
boolean ::= "true" | "false"
sentence ::= "\"" (word (" " word){{2,{grammar.MAX_GROUNDING_WORDS - 1}}} "."?)? "\""
scene ::= "\"" word (" " word){{5,{MAX_SCENE_WORDS - 1}}} "."? "\""
"""
RULES_BY_FIELD = {
    "kind": "kind",
    "vehicle": "list",
    "english": "list",
    "traits": "sentence",
    "grounding": "sentence",
    "draw_vehicle": "boolean",
    "scene": "scene",
}


def create_llama_grammar(text):
    members = []
    for field in grammar.create_fields(ReadingRequest(text)):
        key = json.dumps(f'"{field.name}": ')
        members.append(f"{key} {RULES_BY_FIELD.get(field.name, 'phrase')}")
    body = ' ", " '.join(members)
    return LlamaGrammar.from_string(f'root ::= "{{" {body} "}}"{VALUE_RULES}', verbose=False)


def read_with_llama(model, encode_chat, texts):
    outputs = []
    for text in texts:
        completion = model.create_completion(
            encode_chat(create_prompt(), text),
            grammar=create_llama_grammar(text),
            temperature=0,
            max_tokens=None,
        )
        outputs.append(json.loads(completion["choices"][0]["text"]))
    return outputs


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sentences", type=Path, help="a text file with a sentence on each line")
    parser.add_argument("gguf", type=Path)
    parser.add_argument("--model", default=DEFAULT_MODEL)
    parser.add_argument("--count", type=int, default=BATCH_SENTENCE_COUNT)
    arguments = parser.parse_args()
    if not arguments.gguf.exists():
        convert_to_gguf(arguments.model, arguments.gguf, "Q4_0")
    texts = arguments.sentences.read_text("utf-8").splitlines()

    print_hardware()
    reader = trope.Reader.from_pretrained(arguments.model, device="cpu")
    threads = dict.fromkeys(["n_threads", "n_threads_batch"], torch.get_num_threads())
    llama = Llama(str(arguments.gguf), n_ctx=4096, verbose=False, **threads)
    systems = {
        "trope": reader.read,
        "llama.cpp": partial(read_with_llama, llama, reader.get_chat_model().encode_chat),
    }
    for name, read_texts in systems.items():
        seconds, outputs = time_call(partial(read_texts, ["Time is a thief."]))
        print(f"{name}, the first sentence: {seconds:.1f} s, {outputs}", flush=True)
    single_seconds = {name: [] for name in systems}
    for text in texts[-SINGLE_SENTENCE_COUNT:]:
        for name, read_texts in systems.items():
            single_seconds[name].append(time_call(partial(read_texts, [text]))[0])
    for name, read_texts in systems.items():
        print(f"{name}, one sentence: {median(single_seconds[name]):.1f} s", flush=True)
        seconds, _ = time_call(partial(read_texts, texts[: arguments.count]))
        print(f"{name}, {arguments.count} sentences: {seconds:.0f} s", flush=True)


if __name__ == "__main__":
    main()
