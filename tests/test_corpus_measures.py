"""`corpus audit`, `corpus split` and `corpus stats`, and what all corpus commands share."""

import random
import unicodedata
import weakref

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from openpyxl import Workbook
from PIL import Image
from sklearn.model_selection import StratifiedGroupKFold

import trope
from tests.support.tables import read_rows, write_table
from trope.data.examples import read_examples
from trope.data.splits import assign_folds
from trope.models.spec import MINILM
from trope.research.corpus.label_encoder import get_label_encoder


def write_corpus_with_shortcuts(directory, shuffle_labels):
    """Only capitalization, image width and the batch column predict the label."""
    rng = random.Random(0)
    labels = [rng.randrange(2) for _ in range(240)]
    rows = []
    for index, label in enumerate(labels):
        text = " ".join("".join(rng.choices("abcdefgh", k=5)) for _ in range(rng.randint(3, 8)))
        Image.new("L", (8 + 4 * label, 8), index).save(directory / f"{index}.png")
        rows.append(
            [f"{index}.png", text if label else text.title(), "ab"[label], rng.choice("xy")]
        )
    if shuffle_labels:
        rng.shuffle(labels)
    rows[-1][1] = rows[0][1].upper()  # one test row repeats a training row
    for index, row in enumerate(rows):
        row += [labels[index], "train" if index < 200 else "test"]
    return write_table(directory / "ads.csv", "image,text,batch,shop,metaphor,split", rows)


def create_frame_with_images(row_count):
    """Wide images are metaphors. The last row repeats the first's image, and lacks a text."""
    images = [Image.new("L", (8 + 4 * (index % 2), 8), index) for index in range(row_count - 1)]
    return pd.DataFrame(
        {
            "image": [*images, images[0].copy()],
            "text": [f"slogan {index:03}" for index in range(row_count - 1)] + [None],
            "metaphor": [index % 2 for index in range(row_count - 1)] + [0],
        }
    )


def write_two_cultures(directory):
    rows = [
        *[("Fast as a cat", 1, 1, "Cheetahs", "car", "en")] * 2,
        *[("Run", 1, 1, "cheetah", "car.", "en")] * 2,
        *[("Hot", 1, 1, "fire", "water", "en")] * 9,
        ("<script>", 1, -1, "<b>bold", "x", "en"),
        *[("Sale", 0, 0, "", "", "en")] * 10,
        *[("快如闪电", 1, 1, "猎豹", "汽车", "zh")] * 4,
        *[("纯净", 1, 0, "水", "火", "zh")] * 9,
    ]
    return write_table(directory / "ads.csv", "text,metaphor,sentiment,source,target,culture", rows)


@pytest.fixture
def multimm_release(tmp_path):
    """The layout of MultiMM's release, with 30 rows for each culture and one missing image."""
    directory = tmp_path / "release"
    for culture, label_title in (("EN", None), ("CN", "MetaphorOccurrence")):
        (directory / f"imgs_{culture}").mkdir(parents=True)
        workbook = Workbook()
        workbook.active.append(
            ["Pic_id", "Text", label_title, "Target", "Source", "SentimentCategory"]
        )
        for index in range(30):
            workbook.active.append(
                [f"{index}.png", f"{culture} text {index}", index % 2, "", "", 1]
            )
            image = Image.new("L", (4 if culture == "EN" else 6, 4), index)
            image.save(directory / f"imgs_{culture}" / f"{index}.png")
        workbook.save(directory / f"{culture}.xlsx")
        for split in ("train", "val", "test"):
            (directory / f"{culture}_{split}.csv").write_text("Use cross-validation.\n")
    (directory / "imgs_CN" / "7.png").unlink()
    return directory


@pytest.mark.parametrize(
    ("shuffle_labels", "expected_shortcuts"),
    [(False, {"typography", "image size", "column batch"}), (True, set())],
)
def test_audit_finds_exactly_the_planted_shortcuts(
    command, tmp_path, shuffle_labels, expected_shortcuts
):
    table = write_corpus_with_shortcuts(tmp_path, shuffle_labels)
    (audit,) = command("corpus", "audit", table, "--json").records
    assert {probe["clue"] for probe in audit["guesses"] if probe["shortcut"]} == expected_shortcuts
    assert (audit["repeated_rows"], audit["across_splits"]) == (1, {"test in train": 1})


def test_audit_accepts_dataframes_with_pil_images():
    frame = create_frame_with_images(81)
    audit = trope.audit([frame[:60], frame[60:]])
    assert [probe.clue for probe in audit.guesses if probe.shortcut] == ["image size"]
    assert (audit.rows, audit.repeated_rows, list(audit.across_splits.values())) == (81, 1, [1])


@pytest.mark.parametrize(
    "words", [("caféé", unicodedata.normalize("NFD", "caféé")), ("किताब", "कमलवन")]
)
def test_audit_does_not_count_combining_marks_as_typography(words):
    rows = [
        {"text": f"{words[index % 2]} {index:03}", "metaphor": index % 2} for index in range(80)
    ]
    assert not [probe.clue for probe in trope.audit(rows).guesses if probe.shortcut]


def test_audit_finds_a_threshold_among_many_values_and_a_rare_class_in_a_category():
    rng = random.Random(0)
    rows = []
    for index in range(400):
        price = rng.random()
        shop = "c" if price > 0.9 else rng.choice("ab")
        rows.append({"text": f"{index:03}", "metaphor": price > 0.9, "price": price, "shop": shop})
    probes = {probe.clue: probe for probe in trope.audit(rows).guesses}
    assert probes["column price"].roc_auc > 0.97
    assert (probes["column shop"].roc_auc, probes["column shop"].macro_f1) == (1, 1)


@pytest.mark.filterwarnings("ignore:The least populated class")
@given(st.integers(0, 1000), st.integers(1, 9), st.sampled_from([2, 5, 10]))
def test_folds_equal_scikit_learns(seed, class_count, fold_count):
    rng = np.random.default_rng(seed)
    labels, groups = rng.integers(class_count, size=100), rng.integers(40, size=100)
    folds = assign_folds(labels, groups, fold_count, seed)
    splitter = StratifiedGroupKFold(fold_count, shuffle=True, random_state=seed)
    for fold, (_, rows) in enumerate(splitter.split(labels, labels, groups)):
        assert np.flatnonzero(folds == fold).tolist() == rows.tolist()


def test_split_is_grouped_stratified_and_seeded(tmp_path):
    rows = []
    for index in range(400):
        text = f"Slogan {index // 2}{'!' if index % 2 else ''}"
        rows.append((text, int(index < 80), f"brand {index // 4}"))
    table = write_table(tmp_path / "in.csv", "text,metaphor,brand", rows)

    def run_split(file_name, seed):
        train, validation, test = trope.split(table, tmp_path / file_name, group="brand", seed=seed)
        assert train.labels == {"0": 256, "1": 64}
        assert validation.labels == test.labels == {"0": 32, "1": 8}
        return read_rows(tmp_path / file_name)

    split_rows = run_split("a.csv", seed=0)
    assert len({(row["brand"], row["split"]) for row in split_rows}) == 100
    assert split_rows == run_split("b.csv", seed=0) != run_split("c.csv", seed=1)


def test_split_names_the_rows_without_a_valid_label(command, tmp_path):
    rows = [(f"Slogan {index}", index % 2) for index in range(8)] + [("Sale", "n/a"), ("Total", 4)]
    table = write_table(tmp_path / "in.csv", "text,metaphor", rows)
    result = command("corpus", "split", table, "-o", tmp_path / "out.csv", "--shares", "50/50")
    assert "2 of 10 rows: in.csv line 10, in.csv line 11." in result.err


def test_split_saves_in_memory_images_beside_the_table(tmp_path):
    frame = create_frame_with_images(21)
    for _ in range(2):
        trope.split(frame, tmp_path / "out.csv", shares=(50, 50), overwrite=True)
    rows = read_rows(tmp_path / "out.csv")
    for row, image in zip(rows, frame.image, strict=True):
        assert Image.open(tmp_path / row["image"]).convert("L").tobytes() == image.tobytes()
    assert (rows[-1]["text"], rows[-1]["split"]) == ("", rows[0]["split"])


def test_split_of_the_multimm_release_loads_as_the_same_examples(multimm_release, tmp_path):
    trope.split(multimm_release, tmp_path / "out.csv", shares=(50, 50))
    original_examples, _ = read_examples(multimm_release)
    split_examples, _ = read_examples(tmp_path / "out.csv")
    for original, saved in zip(original_examples, split_examples, strict=True):
        for field in ("text", "metaphor", "sentiment", "culture", "image_digest"):
            assert getattr(original, field) == getattr(saved, field)
    assert sum(example.split == "validation" for example in split_examples) in (29, 30)


@pytest.mark.parametrize("subcommand", ["stats", "audit", "split"])
def test_a_missing_image_is_left_out_and_named(subcommand, command, multimm_release, tmp_path):
    options = ["-o", tmp_path / "out.csv"] if subcommand == "split" else []
    result = command("corpus", subcommand, multimm_release, *options, "--json")
    records = result.records[0]["cultures"] if subcommand == "stats" else result.records
    assert sum(record["rows"] for record in records) == 59
    assert "imgs_CN/7.png" in result.err


def test_filter_keeps_the_labels_of_the_multimm_release(multimm_release, tmp_path):
    trope.filter_corpus(multimm_release, tmp_path / "out.csv")
    rows = read_rows(tmp_path / "out-dropped.csv")
    (missing_row,) = [row for row in rows if row["reason"] == "unreadable"]
    assert "imgs_CN/7.png" in missing_row["detail"]
    assert [row["metaphor"] for row in rows] == ["0", "1"] * 30


@pytest.mark.parametrize("subcommand", ["filter", "split"])
@pytest.mark.parametrize("input_name", ["data", "data/ads.csv", "link"])
def test_an_output_never_replaces_an_input(subcommand, input_name, command, tmp_path):
    (tmp_path / "data").mkdir()
    (tmp_path / "link").symlink_to(tmp_path / "data")
    rows = [(f"Slogan {index}", index % 2) for index in range(40)]
    table = write_table(tmp_path / "data" / "ads.csv", "text,metaphor", rows)
    content = table.read_bytes()
    result = command("corpus", subcommand, tmp_path / input_name, "-o", table, "--overwrite")
    assert "is an input" in result.err
    assert table.read_bytes() == content


@pytest.mark.parametrize(
    ("arguments", "expected_text"),
    [
        (["corpus", "filter"], "時間就是金錢"),
        (["corpus", "stats"], '"金錢"'),
        (["corpus", "audit"], '"rows": 40'),
        (["corpus", "split", "-o", "out.csv", "--shares", "50/50", "--overwrite"], '"rows": 20'),
        (["corpus", "agreement", "--column", "source"], '"items": 20'),
        (["benchmark", "study"], '"金錢"'),
    ],
)
def test_commands_accept_an_encoding_and_a_sheet_name(
    arguments, expected_text, command, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    frame = pd.DataFrame({"text": [f"時間就是金錢{index}" for index in range(40)]})
    frame = frame.assign(item=frame.index // 2, annotator=frame.index % 2, metaphor=frame.index % 2)
    frame = frame.assign(source="金錢", literal="金錢")
    frame.to_csv("big5.csv", encoding="big5", index=False)
    with pd.ExcelWriter("book.xlsx", engine="openpyxl") as workbook:
        frame[:1].assign(text="a", source="a", literal="a").to_excel(workbook, index=False)
        frame.to_excel(workbook, sheet_name="Ads", index=False)
    from_csv = command(*arguments, "big5.csv", "--encoding", "big5", "--json")
    from_sheet = command(*arguments, "book.xlsx", "--sheet-name", "Ads", "--json")
    assert expected_text in from_csv.out
    assert from_sheet.out == from_csv.out
    assert "big5.csv" in command(*arguments, "big5.csv", "--encoding", "utf-8").err


def test_statistics_compare_cultures_through_a_glossary(command, tmp_path):
    translations = [("猎豹", "Cheetah"), ("汽车", "car"), ("water", "水"), ("火", "fire")]
    glossary = write_table(tmp_path / "glossary.csv", "label,translation", translations)
    report = tmp_path / "report.html"
    options = "-o", report, "--glossary", glossary, "--json"
    (statistics,) = command("corpus", "stats", write_two_cultures(tmp_path), *options).records
    english = statistics["cultures"][0]
    assert (english["rows"], english["metaphorical"], english["sources"]["cheetah"]) == (24, 14, 4)
    assert english["sentiment"]["metaphorical"] == {"negative": 1, "neutral": 0, "positive": 13}
    assert english["sentiment_p_value"] < 0.001
    (comparison,) = statistics["comparisons"]
    (shared_pair,) = comparison["shared"]
    assert (shared_pair["source"], shared_pair["target"]) == ("cheetah", "car")
    assert shared_pair["uses"] == [4, 4]
    assert comparison["p_value"] < 0.01
    assert [pair["q_value"] < 0.01 for pair in comparison["distinct"]] == [True, True]
    assert ">猎豹</span>" in report.read_text("utf-8")


def test_statistics_of_a_dataframe_equal_those_of_its_file(tmp_path):
    table = write_two_cultures(tmp_path)
    glossary = [{"label": "水", "translation": "water"}, {"label": "火", "translation": "fire"}]
    statistics = trope.describe_corpus(pd.read_csv(table), glossary=glossary)
    assert statistics == trope.describe_corpus(table, glossary=glossary)
    assert statistics.comparisons[0].compared == (9, 9)


def test_an_encoder_matches_labels_across_languages_and_can_be_unloaded(real_encoders, tmp_path):
    (comparison,) = trope.describe_corpus(write_two_cultures(tmp_path)).comparisons
    matches = {(match.label, match.match) for match in comparison.matches}
    assert {("水", "water"), ("汽车", "car")} <= matches
    model_reference = weakref.ref(get_label_encoder(MINILM).load())
    trope.unload_models()
    assert model_reference() is None
