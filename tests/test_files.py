"""Outputs are written atomically, keep their permissions, and fail with the real cause."""

import errno
import os
import shutil
import stat

import pytest
from hypothesis import given
from hypothesis import strategies as st

from trope import TropeError, files


@pytest.mark.parametrize("mode", [0o600, 0o640, 0o664])
def test_overwriting_keeps_the_mode(tmp_path, mode):
    output = tmp_path / "out.csv"
    output.write_text("old")
    output.chmod(mode)
    with files.atomic_write(output, overwrite=True) as temporary_path:
        temporary_path.write_text("new")
    assert (output.read_text(), stat.S_IMODE(output.stat().st_mode)) == ("new", mode)


def test_a_private_empty_directory_stays_private(tmp_path):
    output = tmp_path / "detector"
    output.mkdir(0o700)
    with files.atomic_write(output) as temporary_path:
        temporary_path.mkdir()
        (temporary_path / "weights").touch()
    assert (output / "weights").exists() and stat.S_IMODE(output.stat().st_mode) == 0o700


def test_a_failed_write_keeps_the_old_file_and_names_a_full_disk(tmp_path):
    output = tmp_path / "out.csv"
    output.write_text("old")
    with (
        pytest.raises(TropeError, match="Free some disk space"),
        files.atomic_write(output, overwrite=True) as temporary_path,
    ):
        temporary_path.write_text("partial")
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
    assert list(tmp_path.iterdir()) == [output] and output.read_text() == "old"


@pytest.mark.parametrize("name", ["x" * 300 + ".csv", "new/" + "咖" * 100 + ".csv"], ids=len)
def test_a_long_name_is_refused_before_any_work(tmp_path, name):
    with pytest.raises(TropeError, match="name is too long"):
        files.require_output_available(tmp_path / name)


def test_a_deleted_directory_is_named_as_the_cause(tmp_path):
    with (
        pytest.raises(TropeError, match="results was deleted"),
        files.atomic_write(tmp_path / "results" / "out.csv") as temporary_path,
    ):
        shutil.rmtree(tmp_path / "results")
        temporary_path.write_text("new")


@pytest.mark.parametrize("create_link", [os.link, os.symlink])
def test_an_input_is_recognized_through_a_link(tmp_path, create_link):
    source = tmp_path / "in.csv"
    source.touch()
    create_link(source, tmp_path / "out.csv")
    unrelated_inputs = ["咖" * 100, "a\0b", None, tmp_path / "missing.csv"]
    files.require_distinct_from_inputs(tmp_path / "out.csv", unrelated_inputs)
    with pytest.raises(TropeError, match="is an input"):
        files.require_distinct_from_inputs(tmp_path / "out.csv", [*unrelated_inputs, source])


@given(st.text(max_size=300) | st.sampled_from(["..", "CON", "a/../b", "𠀀" * 300]))
def test_any_text_gives_a_safe_file_stem(text):
    stem = files.sanitize_file_stem(text)
    assert stem.replace("-", "").isalnum() and stem != "con"
    assert len(stem.encode()) <= 200
