"""Answers, stores and study tables for the tests of annotation."""

from dataclasses import replace

from PIL import Image
from PIL.PngImagePlugin import PngInfo

from tests.support.tables import read_rows, write_table
from trope.research.annotation.ads import AdQueue
from trope.research.annotation.answer import Answer
from trope.research.annotation.exports import export
from trope.research.annotation.preparation import prepare_store

LITERAL = Answer(metaphor=False, sentiment="neutral")
METAPHOR = replace(LITERAL, metaphor=True, target="car", source="tiger")
NOT_AN_AD = Answer(advertisement=False)
SYSTEM_COLORS = {"SecretAlpha": "red", "SecretBeta": "lime", "SecretGamma": "blue"}
"""In the order of the RGB channels."""


def load_ad_texts(store_path, *texts):
    """Do what `trope serve --annotate` does at its start, with a table of these texts."""
    table = write_table(store_path.parent / "ads.csv", "text", [[text] for text in texts])
    return prepare_store(store_path, table, ())


def load_study(store_path, *metaphors, system_colors=SYSTEM_COLORS):
    """Do the same for `--study`. Each system's name is in its image's file name and metadata."""
    rows = []
    for system, color in system_colors.items():
        metadata = PngInfo()
        metadata.add_text("comment", f"secret {color}")
        image_path = store_path.parent / f"{system}.png"
        Image.new("RGB", (40, 40), color).save(image_path, pnginfo=metadata)
        rows += [(metaphor, system, image_path.name) for metaphor in metaphors]
    table = write_table(store_path.parent / "study.csv", "metaphor,system,image", rows)
    return prepare_store(store_path, (), table)


def identify_system(image):
    """Return the system of `SYSTEM_COLORS` whose colour an image has."""
    pixel = image.getpixel((9, 9))
    return list(SYSTEM_COLORS)[pixel.index(max(pixel))]


def answer_next_task(store, annotator, answer, is_adjudication=False):
    """Save `answer` for the next task, with the task's text unless it has its own."""
    queue = AdQueue(store, annotator, is_adjudication)
    task = queue.open_next_task()
    queue.record_answer(task.key, replace(answer, text=answer.text or task.draft.text))
    return task


def export_tables(store, directory):
    """Export a store to a new subdirectory, and return each table's rows by its name."""
    output_directory = directory / f"export-{len(list(directory.iterdir()))}"
    export(store.path, output_directory)
    return {path.stem: read_rows(path) for path in output_directory.glob("*.csv")}
