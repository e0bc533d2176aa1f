"""The Fig-QA benchmark, on questions whose correct ending is always "ok"."""

import pandas
import pytest

import trope
from tests.support.server import create_chat_reply
from tests.test_distill import NAMES


@pytest.fixture
def tables():
    rows = []
    for index, name in enumerate(NAMES):
        endings_and_label = ("zq", "ok", 1) if index % 2 else ("ok", "zq", 0)
        rows.append((f"{name} is a sun", *endings_and_label))
    dev = pandas.DataFrame(rows, columns=["startphrase", "ending1", "ending2", "labels"])
    categories = dev[["startphrase"]].assign(vis=["1"] * 6 + [None] * 18, obj=1)
    return {"dev": dev, "train": pandas.concat([dev] * 8), "dev_categories": categories}


def reply_correctly_except_for_al(request):
    question = request["messages"][-1]["content"]
    if question.startswith("Al"):
        return create_chat_reply("no", "length")
    return create_chat_reply({"grounding": "bright", "answer": "A" if "A: ok" in question else "B"})


def test_command_tunes_and_reports_by_category(command, tables, get_tiny_model, tmp_path):
    for name, table in tables.items():
        table.to_csv(tmp_path / f"{name}.csv", index=False)
    flags = "--model", get_tiny_model("gpt2"), "--tune", "l", "--precision", "float32", "--json"
    result = command("benchmark", "figqa", tmp_path, "-o", tmp_path / "results", *flags)
    zero_shot, tuned = result.records[0]["scores"]
    assert zero_shot["accuracy"]["value"] < tuned["accuracy"]["value"] == 1
    row_counts = {name: accuracy["rows"] for name, accuracy in tuned["categories"].items()}
    assert row_counts == {"objects": 24, "visual": 6}
    file_names = {path.name for path in (tmp_path / "results").iterdir()}
    assert file_names == {"results.json", "results.md", "categories.png"}


def test_server_failures_count_as_incorrect(tables, server):
    server.script = [reply_correctly_except_for_al]
    (score,) = trope.figqa(tables, chats=[trope.Chat("m", server.url)], shots=2).scores
    assert (score.accuracy.value, score.unanswered, score.setting) == (0.75, 6, "2-shot")
    assert score.categories["visual"].value == 0
    assert len(server.requests[0]["messages"]) == 6


def test_single_table_is_the_dev_table(tables, server):
    server.script = [reply_correctly_except_for_al]
    chat = trope.Chat("m", server.url)
    (score,) = trope.figqa(tables["dev"], chats=chat, shots=0).scores
    assert (score.accuracy.value, score.accuracy.rows) == (0.75, 24)
    with pytest.raises(trope.TropeError, match="no 'train' table"):
        trope.figqa(tables["dev"], chats=chat)
