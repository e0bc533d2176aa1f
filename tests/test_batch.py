"""`trope.batch` checks its arguments, keys results by content, and protects existing files."""

import inspect
import shutil
import sqlite3
import stat
from contextlib import closing
from pathlib import Path

import pandas
import pytest
from PIL import Image

import trope
from tests.support.batches import PREFILLED_READING, collect_rows, read_csv_rows
from tests.support.images import encode_frames
from tests.support.server import create_chat_reply
from tests.test_reading import GOOD
from trope import TropeError
from trope.data.images import EncodedImage
from trope.jobs.api import JOB_PARAMETERS
from trope.jobs.commands import PARAMETERS_BY_COMMAND
from trope.jobs.tasks import DetectTask

V0_2_0_BATCH = Path(__file__).parent / "fixtures" / "v0_2_0" / "batch"
SENTENCE = "Time is a thief"
METAPHOR_COLOR, LITERAL_COLOR = "darkred", "lightblue"


@pytest.fixture(scope="module")
def color_detector(labeled_table, encoders, tmp_path_factory):
    """A detector that calls red images metaphors and blue ones literal."""
    directory = tmp_path_factory.mktemp("detector")
    trope.train(labeled_table, directory, **encoders)
    return directory


def create_image(color):
    return Image.new("RGB", (48, 48), color)


def run_explain(inputs, output, **options):
    return trope.batch("explain", inputs, output, **PREFILLED_READING, **options)


def call_before_each_round(monkeypatch, callback):
    """Call `callback` after the files are hashed and before they are scored."""
    process_batches = DetectTask.process_batches

    def call_and_process(task, batches):
        callback()
        return process_batches(task, batches)

    monkeypatch.setattr(DetectTask, "process_batches", call_and_process)


def read_journal_results(directory):
    with closing(sqlite3.connect(directory / "journal.sqlite")) as connection:
        return set(connection.execute("SELECT key, result FROM results"))


@pytest.mark.parametrize(
    ("command", "name", "value"),
    [
        ("detect", "scene", "a room"),
        ("detect", "binding", False),
        ("explain", "steps", 3),
        ("explain", "image_column", "file"),
        ("explain", "explain", False),
        ("illustrate", "detector", "mine"),
    ],
)
def test_keyword_of_another_command_is_refused(command, name, value):
    with pytest.raises(TropeError, match=f"`{name}` does not apply to {command}"):
        trope.batch(command, SENTENCE, **{name: value})


def test_unknown_keyword_is_refused():
    with pytest.raises(TypeError, match="num_inference_steps"):
        trope.batch("illustrate", SENTENCE, num_inference_steps=3)


def test_every_setting_of_a_command_is_a_parameter():
    settings = set().union(*PARAMETERS_BY_COMMAND.values()) - {"options", "drawing"}
    assert set(inspect.signature(trope.batch).parameters) == {*JOB_PARAMETERS, *settings}


def test_device_and_precision_reach_the_reader(monkeypatch):
    configs = []

    def record_config(config, *_):
        configs.append((config.device, config.precision))
        raise TropeError("No model.")

    monkeypatch.setattr("trope.reading.reader.create_chat_model", record_config)
    trope.batch("explain", SENTENCE, reader="none", device="cpu", precision="bfloat16")
    assert configs == [("cpu", "bfloat16")]


def test_mixed_languages_load_one_model_once(server, monkeypatch, tmp_path):
    server.script = [create_chat_reply(GOOD)]
    served_model = trope.Reader.from_pretrained("m", url=server.url).get_chat_model()
    loaded_names = []

    def record_load(_, name):
        loaded_names.append(name)
        trope.unload_models()  # the job holds its reader, whatever happens to the shared cache
        return served_model

    trope.unload_models()
    monkeypatch.setattr("trope.reading.reader.create_chat_model", record_load)
    texts = [f"雪是一条毯子{n}" if n % 2 else f"Snow is a blanket {n}" for n in range(40)]
    assert trope.batch("explain", texts).rows == 40
    assert len(loaded_names) == 1


def test_dataframe_of_sentences_keeps_its_columns_and_fails_missing_cells():
    frame = pandas.DataFrame({"text": [SENTENCE, None], "tenor": ["a", "b"], "input_tenor": [1, 2]})
    first, second = collect_rows("explain", frame, **PREFILLED_READING)
    assert (first["text"], first["input_input_tenor"], first["input_tenor"]) == (SENTENCE, "a", 1)
    assert "no words" in second["error"]


def test_in_memory_images_are_scored_and_reused(color_detector, tmp_path):
    def create_frame():
        images = [create_image(METAPHOR_COLOR), create_image(LITERAL_COLOR), Image.new("L", (0, 0))]
        return pandas.DataFrame({"photo": [*images, images[0].copy()], "text": "offer"})

    def run_detect():
        options = {"detector": color_detector, "image_column": "photo"}
        return trope.batch("detect", create_frame(), tmp_path / "out.csv", **options)

    assert [run_detect().computed, run_detect().computed] == [2, 0]
    rows = read_csv_rows(tmp_path / "out.csv")
    assert [row["metaphor"] for row in rows] == ["True", "False", "", "True"]
    assert "no pixels" in rows[2]["error"]


def test_report_has_thumbnails_of_in_memory_images(color_detector, tmp_path):
    table = [{"image": create_image(METAPHOR_COLOR), "text": "offer"}]
    (row,) = collect_rows("detect", table, tmp_path / "out.html", detector=color_detector)
    assert row["image"] is None
    assert "data:image/jpeg;base64," in (tmp_path / "out.html").read_text()


def test_duplicates_and_pages_keep_their_own_names(color_detector, tmp_path):
    tiff = encode_frames([create_image(METAPHOR_COLOR), create_image(LITERAL_COLOR)], "TIFF")
    (tmp_path / "a.tif").write_bytes(tiff)
    images = [tmp_path / "a.tif", EncodedImage(tiff, "b")]
    images += [EncodedImage(b"junk", "c"), EncodedImage(b"junk", "d")]
    rows = []
    summary = trope.batch("detect", images, detector=color_detector, on_row=rows.append)
    assert (summary.rows, summary.computed, summary.failed) == (6, 3, 2)
    verdicts = [(Path(row["image"]).name, row["page"], row["metaphor"]) for row in rows[:4]]
    assert verdicts == [("a.tif", 1, True), ("a.tif", 2, False), ("b", 1, True), ("b", 2, False)]
    assert rows[5]["error"].startswith("d is not an image")


def test_changed_image_or_detector_is_computed_again(labeled_table, encoders, tmp_path):
    def run_detect():
        options = {"detector": tmp_path / "detector", "overwrite": True}
        summary = trope.batch("detect", tmp_path / "a.png", tmp_path / "out.csv", **options)
        return summary.computed, read_csv_rows(tmp_path / "out.csv")[0]["metaphor"]

    trope.train(labeled_table, tmp_path / "detector", **encoders)
    shutil.copy(labeled_table.parent / "0.png", tmp_path / "a.png")
    assert [run_detect(), run_detect()] == [(1, "False"), (0, "False")]
    shutil.copy(labeled_table.parent / "1.png", tmp_path / "a.png")
    assert run_detect() == (1, "True")
    shutil.rmtree(tmp_path / "detector")
    trope.train(labeled_table, tmp_path / "detector", seed=1, **encoders)
    assert run_detect() == (1, "True")


def test_file_replaced_during_a_run_does_not_affect_its_duplicate(
    color_detector, tmp_path, monkeypatch
):
    paths = [tmp_path / "y.png", tmp_path / "z.png"]
    for path in paths:
        create_image(LITERAL_COLOR).save(path)
    replacements = [create_image(METAPHOR_COLOR)]
    call_before_each_round(monkeypatch, lambda: replacements and replacements.pop().save(paths[0]))
    for expected_count in (2, 0):
        summary = trope.batch("detect", paths, tmp_path / "out.csv", detector=color_detector)
        assert summary.computed == expected_count
        assert [row["metaphor"] for row in read_csv_rows(tmp_path / "out.csv")] == ["True", "False"]


def test_file_that_keeps_changing_fails_only_its_row(color_detector, tmp_path, monkeypatch):
    paths = [tmp_path / "growing.png", tmp_path / "stable.png"]
    for path in paths:
        create_image(LITERAL_COLOR).save(path)
    call_before_each_round(monkeypatch, lambda: paths[0].write_bytes(paths[0].read_bytes() + b"0"))
    growing, stable = collect_rows("detect", paths, detector=color_detector)
    assert "keeps changing" in growing["error"] and stable["metaphor"] is False


def test_each_image_is_generated_once(checkpoint, parser, tmp_path):
    def run_illustrate(steps=1, overwrite=False):
        options = {"model": checkpoint("sd1"), "parser": parser, **PREFILLED_READING}
        options |= {"seeds": [0, 1], "steps": steps, "overwrite": overwrite}
        trope.batch("illustrate", ["a b", "c", "a b"], tmp_path / "out.csv", **options)
        return {path: path.stat().st_mtime_ns for path in (tmp_path / "out-pictures").iterdir()}

    modification_times = run_illustrate()
    assert len(modification_times) == 4 and run_illustrate() == modification_times
    rows = read_csv_rows(tmp_path / "out.csv")
    assert [row["text"] + row["seed"] for row in rows[:3]] == ["a b0", "a b1", "c0"]
    Path(rows[0]["image"]).unlink()
    assert len(run_illustrate().items() - modification_times.items()) == 1
    assert Image.open(rows[0]["image"]).size == (64, 64)
    assert len(run_illustrate(steps=2, overwrite=True)) == 8


def test_edited_output_and_input_are_not_replaced(tmp_path):
    output = tmp_path / "out.csv"
    run_explain(SENTENCE, output)
    output.write_text("text\nMy own edit\n")
    with pytest.raises(TropeError, match="edited"):
        run_explain(SENTENCE, output)
    with pytest.raises(TropeError, match="is an input"):
        run_explain(output, output, overwrite=True)
    assert "My own edit" in output.read_text()


@pytest.mark.parametrize("command", ["detect", "explain"])
def test_file_in_an_input_directory_is_not_replaced(tmp_path, command):
    table = tmp_path / "nested" / "ads.csv"
    table.parent.mkdir()
    table.write_text(f"text\n{SENTENCE}\n")
    with pytest.raises(TropeError, match="is an input"):
        trope.batch(command, tmp_path, table, overwrite=True)
    assert list(table.parent.iterdir()) == [table] and SENTENCE in table.read_text()


def test_own_output_may_be_in_an_input_directory(tmp_path):
    (tmp_path / "poem.txt").write_text(SENTENCE)
    summaries = [run_explain(tmp_path, tmp_path / "out.csv") for _ in range(2)]
    assert [(summary.rows, summary.computed) for summary in summaries] == [(1, 1), (1, 0)]


def test_private_output_stays_private_with_its_journal(tmp_path):
    output = tmp_path / "out.csv"
    output.touch(0o600)
    run_explain(SENTENCE, output, overwrite=True)
    assert read_csv_rows(output)[0]["text"] == SENTENCE
    assert stat.S_IMODE(output.stat().st_mode) == 0o600
    assert stat.S_IMODE((tmp_path / ".out.csv.trope").stat().st_mode) == 0o700


def test_longest_valid_name_is_written_and_a_longer_one_is_refused(tmp_path):
    output = tmp_path / ("x" * 251 + ".csv")
    assert [run_explain(SENTENCE, output).computed for _ in range(2)] == [1, 0]
    with pytest.raises(TropeError, match="name is too long"):
        run_explain(SENTENCE, tmp_path / ("x" * 252 + ".csv"))


@pytest.mark.parametrize("suffix", [".csv", ".xlsx", ".parquet", ".html"])
def test_deleted_output_directory_is_named_as_the_cause(tmp_path, suffix):
    directory = tmp_path / "results"
    with pytest.raises(TropeError, match="results was deleted"):
        run_explain(SENTENCE, directory / f"out{suffix}", on_row=lambda _: shutil.rmtree(directory))


def test_batch_of_0_2_0_is_kept_whole_and_its_verdicts_are_not_reused(
    real_encoders, tmp_path, monkeypatch
):
    monkeypatch.chdir(shutil.copytree(V0_2_0_BATCH, tmp_path / "batch"))
    output, journal_directory = Path("verdicts.csv"), Path(".verdicts.csv.trope")
    old_content, old_results = output.read_bytes(), read_journal_results(journal_directory)
    with pytest.raises(TropeError, match="another version of trope"):
        trope.batch("detect", "ads.csv", output)
    assert output.read_bytes() == old_content

    summary = trope.batch("detect", "ads.csv", output, overwrite=True)
    assert (summary.rows, summary.computed, summary.failed) == (3, 3, 0)
    assert [row["shop"] for row in read_csv_rows(output)] == ["a", "b", "c"]
    assert len(old_results) == 3 and old_results < read_journal_results(journal_directory)
