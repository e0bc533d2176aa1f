"""The paper's experiments, on a miniature laid out like the official release."""

import csv
import json
import random
import shutil
from copy import deepcopy

import numpy as np
import pytest
import torch
from transformers import T5ForConditionalGeneration

import trope
from tests.support import tiny
from tests.support.server import create_chat_reply
from tests.support.tables import write_table
from trope.data.examples import read_examples
from trope.detection.config import create_config
from trope.models.tuning import fine_tune
from trope.research.benchmarks.multimm import experiments, fine_tuning, translation
from trope.research.benchmarks.multimm.partitions import Split

PARTS = {"train": range(60), "val": range(60, 74), "test": range(74, 90)}


@pytest.fixture(scope="module")
def release(labeled_table, tmp_path_factory):
    directory = tmp_path_factory.mktemp("release")
    rows = list(csv.DictReader(labeled_table.read_text().splitlines()))
    for culture, label, encoding in (("EN", "", "utf-8"), ("CN", "MetaphorOccurrence", "gbk")):
        shutil.copytree(labeled_table.parent, directory / f"imgs_{culture}")
        for part, numbers in PARTS.items():
            with (directory / f"{culture}_{part}.csv").open(
                "w", encoding=encoding, newline=""
            ) as file:
                table = csv.writer(file)
                table.writerow(["Pic_id", "Text", label, "Target", "Source", "SentimentCategory"])
                for n in numbers:
                    row = rows[n]
                    chinese = f"{'这辆车是猛虎' if n % 2 else '本周轮胎特价'}\n第{n}期"
                    text = "" if n == 5 else chinese if culture == "CN" else row["text"]
                    cells = [
                        row["image"],
                        text,
                        row["metaphor"],
                        "",
                        row["source"],
                        row["sentiment"],
                    ]
                    table.writerow(cells + ["a note"] * (n == 7))
    return directory


@pytest.fixture
def run_benchmark(command, encoders, monkeypatch, tmp_path):
    """With SEMD and the default built on small encoders."""
    monkeypatch.setattr(experiments, "MBERT", encoders["text_encoder"])
    monkeypatch.setattr(experiments.systems, "RESNET", encoders["image_encoder"])
    for name, method in (("SEMD", "semd"), ("KERNEL", "kernel")):
        monkeypatch.setattr(experiments, name, create_config(method, **encoders))

    def run_command(source, *options):
        pair = "{text_encoder}+{image_encoder}".format(**encoders)
        common_options = ["-o", tmp_path / "out", "--seeds", 1, "--pair", pair]
        assert command("benchmark", "multimm", source, *common_options, *options).status == 0
        cells = json.loads((tmp_path / "out/results.json").read_text("utf-8"))["cells"]
        return {(c["table"], c["task"], c["column"], c["system"]): c for c in cells}

    return run_command


def test_train_and_evaluate_keep_to_the_releases_splits(release, encoders, tmp_path):
    assert trope.train(release, tmp_path, **encoders).metaphor.rows == 2 * len(PARTS["val"])
    evaluation = trope.evaluate(release, detector=tmp_path)
    assert (evaluation.metaphor.rows, evaluation.metaphor.accuracy) == (2 * len(PARTS["test"]), 1)


def test_every_table_runs_beside_the_papers_figures(
    run_benchmark, release, server, tmp_path, monkeypatch
):
    # The choice of a learning rate would triple the time of some 200 small trainings.
    monkeypatch.setattr("trope.detection.heads.semd.LEARNING_RATES", (5e-4,))

    def create_reply(request):
        content = json.dumps(request["messages"][-1]["content"])
        return create_chat_reply(
            {"metaphor": "wild" in content, "sentiment": "neutral", "translation": content}
        )

    server.script = [create_reply]
    models = ["--chat", "talks", "--vision-chat", "sees", "--translator", "translates"]
    cells = run_benchmark(release, *models, "--chat-url", server.url)
    assert cells[2, "metaphor", "CN", "SEMD"]["paper"] == {"f1": 77.79}
    assert cells[2, "metaphor", "CN", "ours"]["ours"]["macro_f1"] == 1
    assert cells[2, "metaphor", "EN", "talks, zero-shot"]["ours"]["accuracy"] == 1
    assert cells[2, "metaphor", "CN", "sees, with pictures"]["ours"]["accuracy"] == 0.5
    assert any("data:image/jpeg;base64" in json.dumps(request) for request in server.requests)
    assert cells[2, "metaphor", "EN", "CMGCN"]["not_run"] == "A published figure only."
    assert all(cell["ours"] for cell in cells.values() if cell["table"] > 2)
    assert "| SEMD | 80.16 |" in (tmp_path / "out/results.md").read_text("utf-8")


def test_without_images_their_cells_are_not_run(run_benchmark, release, tmp_path):
    shutil.copy(release / "EN_train.csv", tmp_path / "EN.csv")
    cells = run_benchmark(
        tmp_path / "EN.csv", "--table", 2, "--table", 4, "--translated-column", "Text"
    )
    assert cells[2, "metaphor", "EN", "SEMD"]["not_run"] == "The data has no images."
    text_only = cells[2, "metaphor", "EN", "ours, text only"]
    assert text_only["paper"] is None
    assert (
        text_only["ours"] == cells[4, "metaphor", "EN translated to CN", "ours, text only"]["ours"]
    )


def test_a_translation_model_replaces_the_texts(release, tmp_path):
    torch.manual_seed(0)
    model = T5ForConditionalGeneration(tiny.create_t5_config(8)).eval()
    model.lm_head.weight = torch.nn.Parameter(torch.randn_like(model.lm_head.weight))
    tokenizer = tiny.create_tokenizer()
    for part in (model, tokenizer):
        part.save_pretrained(tmp_path)
    examples = read_examples(release / "CN_val.csv")[0][:2]
    reloaded = T5ForConditionalGeneration.from_pretrained(tmp_path)
    expected = []
    for example in examples:
        inputs = tokenizer(" ".join(example.text.split()), return_tensors="pt")
        tokens = reloaded.generate(**inputs, max_new_tokens=translation.MAX_TOKENS, do_sample=False)
        expected.append(tokenizer.decode(tokens[0], skip_special_tokens=True))
    split = Split(examples[:1], [], examples[1:])
    (translated,) = translation.translate_splits([split], trope.Chat(str(tmp_path)), "EN")
    assert [example.text for example in translated.train + translated.test] == expected
    assert all(expected)


def test_translated_texts_are_what_the_systems_see(run_benchmark, release, server):
    server.script = [lambda _: create_chat_reply({"translation": "always the same"})]
    cells = run_benchmark(release, "--table", 4, "--translator", "t", "--chat-url", server.url)
    assert cells[4, "metaphor", "CN translated to EN", "mBERT"]["ours"]["roc_auc"] == 0.5
    assert cells[4, "metaphor", "Trained on CN, tested on EN", "mBERT"]["ours"]["roc_auc"] > 0.5


def test_folds_test_every_row_once_and_the_papers_protocol_shows_its_shortcuts(
    run_benchmark, tmp_path
):
    rng = random.Random(0)
    rows = []
    for number in range(400):
        label = rng.randrange(2)
        rows.append((f"offer {number}" + " !!! ... ???" * label, label, label))
    table = write_table(tmp_path / "shortcuts.csv", "text,metaphor,sentiment", rows)
    cell = run_benchmark(table, "--table", 2, "--folds", 3)[2, "metaphor", "EN", "SEMD, text only"]
    assert cell["ours"]["rows"] == len(rows)
    assert cell["ours"]["roc_auc"] < 0.62 and cell["paper_protocol"]["roc_auc"] > 0.95


def test_fine_tuning_trains_the_encoders(labeled_table, encoders, get_tiny_model, monkeypatch):
    models = encoders | {"text_encoder": get_tiny_model("siglip")}
    monkeypatch.setattr(experiments, "SEMD", create_config("semd", **models))
    monkeypatch.setattr(experiments, "KERNEL", create_config("kernel", **models))
    config = fine_tuning.TRAINING_CONFIG.with_overrides(learning_rate=1e-3, batch_size=16, epochs=3)
    monkeypatch.setattr(fine_tuning, "TRAINING_CONFIG", config)
    changed_fractions = []

    def fine_tune_and_compare(classifier, *arguments):
        before = deepcopy(classifier.models)
        fine_tune(classifier, *arguments)
        for old, new in zip(before, classifier.models, strict=True):
            pairs = zip(old.parameters(), new.parameters(), strict=True)
            changed_fractions.append(np.mean([not torch.equal(*pair) for pair in pairs]))

    monkeypatch.setattr(fine_tuning, "fine_tune", fine_tune_and_compare)
    results = trope.multimm(labeled_table, fine_tune=True, seeds=1, tables=[2], pairs=[])
    cell = {c.key: c for c in results.cells}[2, "metaphor", "EN", "SEMD, fine-tuned"]
    assert cell.ours.roc_auc == cell.paper_protocol.roc_auc == 1 and cell.paper["f1"] == 80.16
    assert min(changed_fractions) > 0.5
