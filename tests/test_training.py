"""Training, saving and evaluating detectors."""

import csv
import json
import re
from pathlib import Path

import pandas as pd
import pytest
import torch
from safetensors.numpy import load_file

import trope
from tests.support import tiny
from tests.support.tables import read_rows
from trope import TropeError
from trope.data.examples import read_examples
from trope.data.images import open_image
from trope.detection import training
from trope.detection.config import create_config
from trope.detection.features import Featurizer
from trope.models.base_encoder import BaseEncoder

FIXTURES = Path(__file__).parent / "fixtures" / "v0_2_0"


@pytest.fixture
def write_modified_table(labeled_table, tmp_path):
    """The labelled table with each row passed through a function."""

    def write_rows(modify_row, name="modified.csv"):
        rows = list(csv.DictReader(labeled_table.read_text().splitlines()))
        rows = [row | {"image": str(labeled_table.parent / row["image"])} for row in rows]
        rows = [new for number, row in enumerate(rows) if (new := modify_row(row, number))]
        with (tmp_path / name).open("w", newline="") as file:
            table = csv.DictWriter(file, rows[0])
            table.writeheader()
            table.writerows(rows)
        return tmp_path / name

    return write_rows


@pytest.fixture(scope="module")
def trained_detector(labeled_table, encoders, tmp_path_factory):
    directory = tmp_path_factory.mktemp("trained")
    return directory, trope.train(labeled_table, directory, by="shop", **encoders)


def test_an_easy_rule_is_learned(trained_detector):
    directory, evaluation = trained_detector
    assert evaluation.metaphor.macro_f1 == 1 and evaluation.sentiment.accuracy > 0.8
    assert sum(part.metaphor.rows for part in evaluation.by.values()) == evaluation.metaphor.rows
    verdict = trope.detect(text="this car is a wild whale, awful", detector=directory, explain=True)
    assert (verdict.metaphor, verdict.sentiment, verdict.source) == (True, "negative", "whale")
    assert verdict.target is None


@pytest.mark.parametrize("fusion", ["concat", "add", "max"])
def test_semd_learns_it_too(labeled_table, encoders, tmp_path, fusion):
    evaluation = trope.train(labeled_table, tmp_path, method="semd", fusion=fusion, **encoders)
    assert evaluation.metaphor.roc_auc == 1


@pytest.mark.parametrize("method", ["kernel", "semd"])
def test_a_saved_detector_reloads_to_the_same_predictions(
    labeled_table, encoders, tmp_path, method
):
    examples = read_examples(labeled_table)[0]
    config = create_config(method, **encoders)
    featurizer = Featurizer(config.encoders)
    head, margin = training.fit_head(config, featurizer, examples[:60], examples[60:])
    state = training.create_state(head, margin, featurizer, examples[:60])
    trope.Detector(state).save_pretrained(tmp_path)
    before = head.predict(featurizer.encode_examples(examples), len(examples))
    after = trope.Detector.from_pretrained(tmp_path).predictor.predict_examples(examples)
    assert after.metaphor == pytest.approx(before.metaphor, abs=1e-5)
    assert after.sentiment == pytest.approx(before.sentiment, abs=1e-5)


@pytest.mark.parametrize("line", (FIXTURES / "detector_verdicts.jsonl").read_text().splitlines())
def test_a_detector_from_0_2_0_gives_its_verdicts_before_and_after_saving(line, ads, tmp_path):
    expected = json.loads(line)
    original = trope.Detector.from_pretrained(
        FIXTURES / expected.pop("detector"), precision="float32"
    )
    original.save_pretrained(tmp_path)
    image = (name := expected.pop("image")) and ads / name
    expected = {key: value for key, value in expected.items() if value is not None}
    for detector in (original, trope.Detector.from_pretrained(tmp_path, precision="float32")):
        (verdict,) = detector.predict(image, expected["text"], explain="words_weight" in expected)
        assert {key: getattr(verdict, key) for key in expected} == pytest.approx(expected, abs=1e-3)
    assert "Held-out scores" in (tmp_path / "README.md").read_text("utf-8")


def test_replacing_a_local_encoder_never_caches_its_old_embeddings(labeled_table, tmp_path):
    def save_encoder(seed):
        torch.manual_seed(seed)
        tiny.save_vit(tmp_path / "vit", width=32)

    def evaluate_probabilities():
        output = tmp_path / "predictions.csv"
        trope.evaluate(labeled_table, output, detector=tmp_path / "detector", overwrite=True)
        return [float(row["metaphor_probability"]) for row in read_rows(output)]

    save_encoder(0)
    trope.train(labeled_table, tmp_path / "detector", image_encoder=str(tmp_path / "vit"))
    trope.detect(labeled_table.parent / "0.png", "Sale", detector=tmp_path / "detector")
    with_old_weights = evaluate_probabilities()
    save_encoder(1)
    with_new_weights = evaluate_probabilities()
    uncached = trope.Detector.from_pretrained(tmp_path / "detector").predict(labeled_table)
    assert with_new_weights == pytest.approx([v.metaphor_probability for v in uncached], abs=1e-4)
    assert with_new_weights != pytest.approx(with_old_weights, abs=1e-3)


def test_training_takes_a_dataframe_of_pil_images(
    labeled_table, trained_detector, encoders, tmp_path
):
    frame = pd.read_csv(labeled_table)
    frame["image"] = [open_image(labeled_table.parent / name) for name in frame["image"]]
    evaluation = trope.train(frame, tmp_path, by="shop", **encoders)
    assert evaluation.metaphor.confusion == trained_detector[1].metaphor.confusion


def test_a_few_missing_images_are_left_out_and_named(write_modified_table, encoders, tmp_path):
    table = write_modified_table(lambda row, n: row | {"image": f"gone{n}.png"} if n < 2 else row)
    notes = trope.train(table, tmp_path / "detector", **encoders).notes
    assert re.search("2 of the 90 images .*gone0.*gone1", notes[0])


def test_semd_never_reads_the_gold_sentiment_of_a_test_row(
    labeled_table, encoders, write_modified_table, tmp_path
):
    trope.train(labeled_table, tmp_path / "semd", method="semd", **encoders)
    tables = labeled_table, write_modified_table(lambda row, _: row | {"sentiment": "1"})
    first, second = (trope.evaluate(table, detector=tmp_path / "semd") for table in tables)
    assert first.metaphor == second.metaphor and first.sentiment != second.sentiment


@pytest.mark.parametrize("method", ["kernel", "semd"])
def test_a_second_training_repeats_the_first_and_encodes_nothing(
    labeled_table, encoders, tmp_path, monkeypatch, method
):
    trope.train(labeled_table, tmp_path / "a", method=method, seed=3, **encoders)
    monkeypatch.delattr(BaseEncoder, "load")
    trope.train(labeled_table, tmp_path / "b", method=method, seed=3, **encoders)
    first, second = (load_file(tmp_path / name / "weights.safetensors") for name in "ab")
    assert all((first[name] == second[name]).all() for name in first)


@pytest.mark.parametrize(
    ("no", "yes", "sentiments"),
    [
        ("No", "YES", ["Negative", "neutral", "POS"]),
        ("literal", "Metaphor", ["−1", "0.0", "+1"]),
        ("FALSE", "1,0", ["消极", "中性", "积极"]),
    ],
)
def test_labels_as_people_write_them(labeled_table, write_modified_table, no, yes, sentiments):
    def respell_labels(row, _):
        return row | {
            "metaphor": (no, yes)[int(row["metaphor"])],
            "sentiment": sentiments[int(row["sentiment"]) + 1],
        }

    clean, respelled = (
        read_examples(table)[0] for table in (labeled_table, write_modified_table(respell_labels))
    )
    assert [(e.metaphor, e.sentiment) for e in respelled] == [
        (e.metaphor, e.sentiment) for e in clean
    ]


def test_text_alone_with_no_sentiment(write_modified_table, encoders, tmp_path):
    table = write_modified_table(lambda row, _: {"text": row["text"], "metaphor": row["metaphor"]})
    assert trope.train(table, tmp_path / "d", **encoders).sentiment is None
    assert trope.detect(text="tyres on sale", detector=tmp_path / "d").sentiment is None


def test_images_alone(write_modified_table, encoders, labeled_table, tmp_path):
    table = write_modified_table(
        lambda row, n: n < 20 and {"image": row["image"], "metaphor": row["metaphor"]}
    )
    trope.train(table, tmp_path / "d", **encoders)
    assert trope.detect(labeled_table.parent / "89.png", detector=tmp_path / "d").metaphor


@pytest.mark.parametrize(
    ("modify_row", "cause"),
    [
        (lambda row, n: row | {"metaphor": "1"}, "one class"),
        (lambda row, n: row | {"metaphor": "maybe"} if n == 3 else row, "line 5: 'maybe'"),
        (lambda row, n: row | {"sentiment": "2"}, "'2' is not a valid sentiment"),
        (
            lambda row, n: row | {"image": f"gone{n}.png"} if n < 70 else row,
            r"70 of .*gone0.*gone2",
        ),
        (lambda row, n: row | {"text": "All the same"}, "count as one"),
        (
            lambda row, n: row | {"text": f"Slogan {n % 46}", "split": ["train", "dev"][n > 45]},
            "leaks",
        ),
    ],
)
def test_bad_data_is_refused_with_the_cause(write_modified_table, tmp_path, modify_row, cause):
    with pytest.raises(TropeError, match=cause):
        trope.train(
            write_modified_table(modify_row), tmp_path / "detector", text_encoder="never/loaded"
        )
    assert not (tmp_path / "detector").exists()


def test_a_detector_is_never_overwritten(trained_detector, labeled_table):
    with pytest.raises(TropeError, match="already exists"):
        trope.train(labeled_table, trained_detector[0])


def test_evaluating_on_training_rows_says_so(trained_detector, labeled_table):
    assert re.search(
        "trained on .* 90 of these",
        trope.evaluate(labeled_table, detector=trained_detector[0]).notes[0],
    )


def test_predictions_match_detect_and_are_no_formulas(
    trained_detector, write_modified_table, tmp_path, command
):
    table = write_modified_table(lambda row, n: n < 4 and row | {"text": f"=SUM({n})"})
    result = command(
        "evaluate", table, "--detector", trained_detector[0], "-o", tmp_path / "p.csv", "--json"
    )
    assert result.records[0]["metaphor"]["rows"] == 4
    rows = list(csv.DictReader((tmp_path / "p.csv").read_text("utf-8-sig").splitlines()))
    expected = [
        verdict.metaphor_probability
        for verdict in trope.detect(table, detector=trained_detector[0])
    ]
    assert [float(row["metaphor_probability"]) for row in rows] == pytest.approx(expected, abs=1e-4)
    assert rows[0]["text"] == "'=SUM(0)"


def test_a_later_format_is_refused(tmp_path):
    (tmp_path / "detector.json").write_text(json.dumps({"format_version": 3}))
    with pytest.raises(TropeError, match="later trope"):
        trope.detect(text="Sale", detector=tmp_path)
