"""The default detector, with its real encoders and OCR."""

import re
import shutil
import struct
import weakref
import zlib
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageDraw, ImageFont

import trope
from trope import TropeError
from trope.detection import storage
from trope.detection.api import get_detector


def get_probability(*arguments, **options):
    return trope.detect(*arguments, **options).metaphor_probability


def render_slogan(size, background, color="black", mode="RGB"):
    image = Image.new(mode, size, background)
    ImageDraw.Draw(image).text((20, 20), "Summer sale today", color, ImageFont.load_default(40))
    return image


def test_the_text_is_read_in_both_languages(ads):
    chairs, coffee, planet = trope.detect(ads)
    assert "Office chairs" in chairs.text and "咖啡是早晨的电池" in coffee.text
    assert planet.metaphor and not chairs.metaphor


def test_without_ocr_the_image_alone_is_judged_and_a_given_text_is_kept(ads):
    images = [ads / "planet.png"] * 2
    alone, with_text = trope.detect(images, [None, "Melting"], ocr=False)
    assert (alone.text, with_text.text) == ("", "Melting")
    assert alone.metaphor_probability == pytest.approx(get_probability(images[0], ""), abs=1e-6)


def test_a_run_with_ocr_does_not_reuse_the_results_of_one_without(ads, tmp_path, command):
    arguments = ("detect", ads / "chairs.png", "-o", tmp_path / "a.csv", "--overwrite", "--json")
    assert command(*arguments, "--no-ocr").records[0]["text"] == ""
    assert "Office chairs" in command(*arguments).records[0]["text"]


def test_retyping_a_text_does_not_change_its_verdict(ads):
    assert get_probability(text="Your skin is thirsty.\nGive it a drink!") == get_probability(
        text="YOUR SKIN IS THIRSTY GIVE IT A DRINK"
    )


@pytest.mark.parametrize("precision", ["auto", "bfloat16"])
def test_an_ad_scores_the_same_alone_and_in_a_batch(ads, precision):
    images = [ads / "planet.png", None, ads / "coffee.png", None]
    texts = ["Our planet is melting", "Sale", "一杯咖啡 " * 20, "Debt is a cage, " * 9]
    detector = trope.Detector.from_pretrained(precision=precision)
    in_batch = [verdict.metaphor_probability for verdict in detector.predict(images, texts)]
    pairs = zip(images, texts, strict=True)
    alone = [detector.predict(*pair)[0].metaphor_probability for pair in pairs]
    assert in_batch == pytest.approx(alone, abs=1e-4)


def test_a_dataframe_is_read_by_row_with_missing_cells(ads):
    with Image.open(ads / "planet.png") as image:
        frame = pd.DataFrame({"image": [image, None, None], "text": ["Melting", "Sale", None]})
        expected = [get_probability(image, "Melting"), get_probability(text="Sale")]
        for results in (trope.detect(frame), trope.detect(text=frame)):
            probabilities = trope.to_dataframe(results)["metaphor_probability"]
            assert probabilities[:2].tolist() == pytest.approx(expected, abs=1e-4)
    first, second, missing = trope.detect(text=frame["text"])
    assert (first.text, second.text) == ("Melting", "Sale") and "no words" in missing.error


def test_threads_share_a_detector(ads):
    detector = trope.Detector.from_pretrained()
    texts = [f"Debt is a cage for {number} people" for number in range(8)]
    with ThreadPoolExecutor(4) as pool:
        results = list(pool.map(lambda text: detector.predict(texts=text)[0], texts))
    expected = [verdict.metaphor_probability for verdict in detector.predict(texts=texts)]
    assert [result.metaphor_probability for result in results] == pytest.approx(expected, abs=1e-4)


def test_unload_models_frees_the_default_detector_and_loading_prints_nothing(ads, capfd):
    reference = weakref.ref(get_detector(None))
    assert reference() is get_detector(None)
    trope.unload_models()
    assert reference() is None
    trope.detect(ads / "chairs.png")
    assert capfd.readouterr() == ("", "")


def test_the_default_detector_is_small_and_pins_its_encoders():
    metadata = storage.load_state(storage.DEFAULT_DIRECTORY).metadata
    specs = [*metadata.recipe.encoders.values(), metadata.text_classifier]
    assert all(re.fullmatch("[0-9a-f]{40}", spec.revision) for spec in specs)
    assert sum(path.stat().st_size for path in storage.DEFAULT_DIRECTORY.iterdir()) < 30e6


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("palette.png", lambda p, path: p.quantize().save(path)),
        ("cmyk.jpg", lambda p, path: p.convert("CMYK").save(path, quality=100)),
        ("deep.png", lambda p, path: Image.fromarray(np.uint16(p.convert("L")) * 257).save(path)),
        ("lossless.webp", lambda p, path: p.save(path, lossless=True)),
        ("moving.gif", lambda p, path: p.save(path, save_all=True, append_images=[p.rotate(90)])),
        ("misnamed.jpg", lambda p, path: p.save(path, "PNG")),
    ],
)
def test_any_encoding_of_an_image_gets_the_same_verdict(ads, tmp_path, name, save):
    plain = Image.open(ads / "planet.png").convert("L").convert("RGB")
    save(plain, tmp_path / name)
    assert get_probability(tmp_path / name, "") == pytest.approx(
        get_probability(plain, ""), abs=0.02
    )


def test_rotated_and_transparent_text_is_read(ads, tmp_path):
    (exif := Image.Exif())[0x0112] = 6
    render_slogan((500, 200), "white").rotate(90, expand=True).save(tmp_path / "a.jpg", exif=exif)
    render_slogan((500, 200), (255, 255, 255, 0), "white", "RGBA").save(tmp_path / "b.png")
    assert [verdict.text for verdict in trope.detect(tmp_path)] == ["Summer sale today"] * 2


@pytest.mark.parametrize(
    ("size", "text"),
    [((728, 90), "Summer sale today"), ((420, 5000), "Summer sale today"), ((1, 1), "")],
)
def test_any_shape_gets_a_verdict(ads, size, text):
    verdict = trope.detect(render_slogan(size, "white"))
    assert verdict.text == text and 0 < verdict.metaphor_probability < 1


def test_a_bad_file_fails_its_own_row(ads, tmp_path, command):
    png = (ads / "chairs.png").read_bytes()
    header = b"IHDR" + struct.pack(">II", 30_000, 30_000) + png[24:29]
    huge = png[:12] + header + struct.pack(">I", zlib.crc32(header)) + png[33:]
    files = {"a": b"", "b": png[:2000], "c": b"words", "d": huge, "e": png}
    for name, content in files.items():
        (tmp_path / f"{name}.png").write_bytes(content)
    result = command("detect", tmp_path, tmp_path / "gone.png", "--json")
    causes = ["is empty", "truncated", "not an image", "pixels", None, "does not exist"]
    for record, cause in zip(result.records, causes, strict=True):
        assert cause in record["error"] if cause else record.keys() >= {"metaphor", "sentiment"}
    assert result.status == 1 and result.records[0]["image"] == str(tmp_path / "a.png")


def test_a_table_may_give_an_image_a_text_or_both(ads, tmp_path):
    shutil.copy(ads / "chairs.png", tmp_path)
    (table := tmp_path / "ads.csv").write_text("image,text\nchairs.png,\n,Hello\nchairs.png,Sit\n")
    read, alone, both = trope.detect(table)
    assert "Office" in read.text and alone.image is None and both.text == "Sit"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({}, "nothing to detect"),
        ({"text": " ?! "}, "no words"),
        ({"text": "word " * 5000}, "limit"),
        ({"image": ["a.png", "b.png"], "text": ["one"]}, "its own image"),
        ({"text": "Sale", "vision": trope.Chat("a", "http://127.0.0.1:9")}, "explain=True"),
        ({"text": "Sale", "detector": "nowhere"}, "detector.json"),
    ],
)
def test_bad_input_is_named(arguments, cause):
    with pytest.raises(TropeError, match=cause):
        trope.detect(**arguments)
