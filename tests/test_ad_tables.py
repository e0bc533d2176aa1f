"""Tables of advertisements: in memory, with images and pages, and labelled."""

from pathlib import Path

import datasets
import pandas
import polars
import pyarrow
import pytest
from PIL import Image
from pyarrow import parquet

import trope
from tests.support.tables import encode_image, write_lines, write_table, write_workbook
from trope import TropeError
from trope.data.examples import read_examples
from trope.data.sources import iter_ads, iter_sentences

TABLE_FACTORIES = {
    "list": list,
    "dict": lambda rows: {name: [row[name] for row in rows] for name in rows[0]},
    "pandas": pandas.DataFrame,
    "nullable pandas": lambda rows: pandas.DataFrame(rows).convert_dtypes(),
    "polars": polars.DataFrame,
    "lazy polars": polars.LazyFrame,
    "arrow": pyarrow.Table.from_pylist,
    "datasets": datasets.Dataset.from_list,
}
MULTIMM_HEADER = "Pic_id,Text,{},Target,Source,SentimentCategory"
WITHDRAWAL_NOTICE = "Split the data yourself, and use 10-fold cross-validation."


@pytest.mark.parametrize("library", TABLE_FACTORIES)
def test_in_memory_table_gives_its_rows_with_none_for_missing_cells(library):
    rows = [
        {"Image": "a.png", "text": None, "cost": 0.5, "metaphor": 1},
        {"Image": None, "text": "Time is a thief", "cost": float("nan"), "metaphor": 0},
    ]
    table = TABLE_FACTORIES[library](rows)
    assert [(ad.image, ad.text, ad.cells) for ad in iter_ads(table)] == [
        (Path("a.png"), None, {"cost": 0.5, "metaphor": 1}),
        (None, "Time is a thief", {"cost": None, "metaphor": 0}),
    ]
    assert [entry.text for entry in iter_sentences(["Hope", table])] == [
        "Hope",
        None,
        "Time is a thief",
    ]


@pytest.mark.parametrize("library", ["list", "dict", "pandas", "polars", "datasets"])
def test_pil_images_in_a_table_become_examples(library):
    shades = (10, 200, 10)
    rows = [{"image": Image.new("L", (4, 4), shade), "metaphor": True} for shade in shades]
    examples, _ = read_examples(TABLE_FACTORIES[library](rows))
    assert tuple(example.load_image().getpixel((0, 0))[0] for example in examples) == shades
    first, second, third = (example.image_digest for example in examples)
    assert first == third != second


def test_hugging_face_class_labels_are_read_by_name(tmp_path):
    dataset = datasets.Dataset.from_dict({"text": ["a", "b", "c"], "label": [0, 1, 1]})
    dataset = dataset.cast_column("label", datasets.ClassLabel(names=["metaphor", "literal"]))
    dataset.to_parquet(tmp_path / "a.parquet")
    examples, _ = read_examples([dataset.select([2, 0]), tmp_path / "a.parquet"])
    assert [example.metaphor for example in examples] == [0, 1, 1, 0, 0]


def test_named_pandas_index_is_a_column():
    frame = pandas.DataFrame({"id": [7], "text": ["a"]}).set_index("id")
    assert next(iter_sentences(frame)).cells == {"id": 7}


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        (pandas.DataFrame({"text": []}), "no rows"),
        (pandas.DataFrame({"slogan": ["a"]}), "only 'slogan'"),
        ([{"text": "a"}, "b"], "Row 2"),
        ({"text": ["a"], "id": [1, 2]}, "differ in length"),
        ({"train": pandas.DataFrame({"text": ["a"]})}, "several tables"),
    ],
)
def test_invalid_in_memory_table_is_refused(table, cause):
    with pytest.raises(TropeError, match=cause):
        list(iter_sentences(table))


def test_dataframe_of_results_keeps_types_beside_failures():
    results = [trope.Failure("a", "It failed."), {"text": "b", "metaphor": True, "page": 2}]
    frame = trope.to_dataframe(results)
    assert list(frame["text"]) == ["a", "b"]
    assert list(frame["error"].isna()) == [False, True]
    assert (frame["metaphor"].dtype, frame["page"].dtype) == ("boolean", "Int64")
    assert len(trope.to_dataframe(results[0])) == 1


def test_image_structs_in_parquet_are_images(tmp_path):
    cells = [{"bytes": encode_image(9), "path": "a.png"}, {"bytes": None, "path": "b.png"}, None]
    parquet.write_table(pyarrow.table({"image": cells}), tmp_path / "a.parquet")
    embedded, linked, missing = (ad.image for ad in iter_ads(tmp_path / "a.parquet"))
    assert (embedded.data, embedded.name) == (encode_image(9), f"{tmp_path / 'a.parquet'}#1")
    assert (linked, missing) == (tmp_path / "b.png", None)


def test_bytes_are_an_image_only_if_they_encode_one():
    (ad,) = iter_ads([{"digest": b"\xff\x01", "text": b"Hope", "creative": encode_image(9)}])
    assert (ad.image.data, ad.text, ad.cells["digest"]) == (encode_image(9), "Hope", "ff01")


@pytest.mark.parametrize("empty_row_count", [0, 300])
def test_column_of_image_files_is_used_whatever_its_name(tmp_path, caplog, empty_row_count):
    (tmp_path / "a.png").write_bytes(encode_image(0))
    rows = [("", "", "", "x")] * empty_row_count + [("http://a/b.jpg?w=1", "a.png", "a.png", "y")]
    path = write_table(tmp_path / "a.csv", "url,creative,thumbnail,text", rows)
    assert list(iter_ads(path))[-1].image == tmp_path / "a.png"
    assert ["'url'" in caplog.messages[0], "'thumbnail'" in caplog.messages[1]] == [True, True]


def test_text_column_under_another_name_is_named(tmp_path, caplog):
    (tmp_path / "a.png").write_bytes(encode_image(0))
    path = write_table(tmp_path / "a.csv", "File name,slogan", [("a.png", "Time is a thief")])
    assert [(ad.image, ad.text) for ad in iter_ads(path)] == [(tmp_path / "a.png", None)]
    assert "not from 'slogan'" in caplog.text


@pytest.mark.parametrize("name", ["a.pdf", "a.tif"])
def test_page_column_selects_pages(tmp_path, name):
    first, *others = (Image.new("L", (8, 8), shade) for shade in (0, 128, 255))
    first.save(tmp_path / name, save_all=True, append_images=others)
    first.save(tmp_path / "b.png")
    rows = [(name, "1", 0), (name, "3.0", 1), ("b.png", "37", 0), (name, "", 0), (name, "4", 0)]
    path = write_table(tmp_path / "a.csv", "image,page,metaphor", rows)
    ads = list(iter_ads(path))
    assert [ad.page for ad in ads] == [1, 3, None, 1, 2, 3, 4]
    assert [ad.cells.get("page") for ad in ads[:3]] == [None, None, "37"]
    examples, notes = read_examples(path)
    assert [example.load_image().getpixel((4, 4))[0] for example in examples[:2]] == [0, 255]
    assert examples[0].image_digest != examples[1].image_digest
    assert notes[0].startswith("1 of the 5 images")
    with pytest.raises(TropeError, match="line 2: '1-2' is not a page"):
        list(iter_ads(write_table(path, "image,page", [(name, "1-2")])))


def test_results_in_another_directory_find_their_images(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("out").mkdir()
    Path("a.png").write_bytes(encode_image(0))
    path = write_lines(Path("out/a.jsonl"), [{"image": "a.png", "metaphor_probability": 0.5}])
    assert next(iter_ads(path)).image == Path("a.png")


def test_few_unreadable_images_are_left_out_and_most_are_refused(tmp_path):
    contents = {f"{shade}.jpg": encode_image(shade) for shade in range(4)}  # PNG, as in MultiMM.
    contents |= {"page.jpg": b"<html>", "stub.jpg": encode_image(0, "JPEG")[:200]}
    for name, content in contents.items():
        (tmp_path / name).write_bytes(content)
    rows = [(name, index % 2) for index, name in enumerate(["missing.jpg", *contents])]
    examples, (note,) = read_examples(write_table(tmp_path / "a.csv", "image,metaphor", rows))
    assert [(example.image.name, example.metaphor) for example in examples] == rows[1:5]
    assert note.startswith("3 of the 7 images")
    assert all(name in note for name in ("missing.jpg", "page.jpg", "stub.jpg"))
    with pytest.raises(TropeError, match=r"2 of the 3 images .* missing or unreadable"):
        read_examples(write_table(tmp_path / "a.csv", "image,metaphor", rows[4:]))


@pytest.mark.parametrize("marker", ["", "nan", "NULL", "-", "#N/A"])
def test_missing_value_marker_is_not_a_label_or_a_path(marker):
    row = {"image": marker, "text": "a", "metaphor": 1, "sentiment": marker}
    (example,), _ = read_examples([row])
    assert (example.image, example.sentiment) == (None, -1)
    with pytest.raises(TropeError, match="metaphor label is missing"):
        read_examples([row | {"metaphor": marker}])


@pytest.mark.parametrize(
    ("name", "culture", "split"),
    [
        ("EN_train", "en", "train"),
        ("shoes_zh_test", "zh", "test"),
        ("Chinese ads", "zh", None),
        ("ventes en Chine", None, None),
        ("VENTES_EN_CHINE", None, None),
        ("Chinese New Year", None, None),
        ("en-zh", None, None),
        ("test drive", None, None),
    ],
)
def test_file_name_gives_culture_and_split_only_if_unambiguous(tmp_path, name, culture, split):
    write_table(tmp_path / f"{name}.csv", "text,metaphor", [("时间是小偷", 1)])
    (example,), _ = read_examples(tmp_path)
    assert (example.culture, example.split) == (culture, split)


@pytest.fixture
def release(tmp_path):
    """The `data` directory of a current clone, in which one Chinese image is missing."""
    directory = tmp_path / "data"
    for culture, label_title in (("EN", ""), ("CN", "MetaphorOccurrence")):
        (directory / f"imgs_{culture}").mkdir(parents=True)
        rows = [(f"{n}.jpg", f"{culture}\n{n}", n % 2, "", "", n - 1) for n in range(3)]
        header = MULTIMM_HEADER.format(label_title).split(",")
        write_workbook(directory / f"{culture}.xlsx", {"Sheet1": [header, *rows]})
        for shade in range(3):
            (directory / f"imgs_{culture}" / f"{shade}.jpg").write_bytes(encode_image(shade))
        for split in ("train", "val", "test"):
            (directory / f"{culture}_{split}.csv").write_text(WITHDRAWAL_NOTICE)
    (directory / "imgs_CN" / "0.jpg").unlink()
    write_table(tmp_path / "scores.csv", "model,f1", [("a", 1)])
    return directory


def test_multimm_release_is_read_from_its_directory_root_or_files(release):
    for sources in (release, release.parent, sorted(release.glob("*.*"))):
        examples, (note,) = read_examples(sources)
        assert [(e.text, e.culture, e.metaphor, e.sentiment, e.split) for e in examples] == [
            ("CN\n1", "zh", 1, 1, None),
            ("CN\n2", "zh", 0, 2, None),
            ("EN\n0", "en", 0, 0, None),
            ("EN\n1", "en", 1, 1, None),
            ("EN\n2", "en", 0, 2, None),
        ]
        assert examples[0].image == release / "imgs_CN" / "1.jpg"
        assert note.startswith("1 of the 3 images") and "0.jpg" in note
    assert next(iter_ads(release / "EN.xlsx")).image == release / "imgs_EN" / "0.jpg"
    with pytest.raises(TropeError, match=r"withdrew their splits.*EN\.xlsx"):
        read_examples(release / "EN_train.csv")


def test_older_clone_uses_its_splits_and_not_the_workbook(release, caplog):
    header = MULTIMM_HEADER.format("MetaphorOccurrence")
    for split in ("train", "val", "test"):
        content = f"{header}\n1.jpg,时间就是金钱,1,,,0,a note\n"
        (release / f"CN_{split}.csv").write_text(content, "gbk")
    examples, _ = read_examples(release)
    assert [(e.text, e.split) for e in examples if e.culture == "zh"] == [
        ("时间就是金钱", split) for split in ("test", "train", "validation")
    ]
    assert "CN.xlsx is not read" in caplog.text


def test_own_tables_named_like_multimms_are_all_read(tmp_path):
    for name in ("EN", "EN_test"):
        write_table(tmp_path / f"{name}.csv", "text,metaphor", [(name, 1)])
    assert [example.text for example in read_examples(tmp_path)[0]] == ["EN", "EN_test"]
