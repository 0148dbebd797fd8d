import os

import pytest

from tilemodel import InputError
from tilemodel.core.files import decode_exactly, read_text, write_atomically


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r"])
def test_text_reads_the_same_however_it_was_saved(tmp_path, encoding, ending):
    (tmp_path / "a").write_bytes(f"größe{ending}128×64{ending}".encode(encoding))
    assert read_text(tmp_path / "a", 1000) == "größe\n128×64\n"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16-be", "utf-16-le", "utf-32-be"])
@pytest.mark.parametrize("text", ["€", "λ≤β", "a,b\n块,1"])
def test_short_text_is_not_taken_for_another_encoding_and_keeps_its_bytes(encoding, text):
    data = (text if encoding == "utf-8" else f"\ufeff{text}").encode(encoding)
    found, used = decode_exactly(data, "a")
    assert (found.removeprefix("\ufeff"), found.encode(used)) == (text, data)


@pytest.mark.parametrize(
    ("content", "cause"), [(b"a\0b", "binary file"), (b"a" * 2049, "larger than the limit of 2 KiB")]
)
def test_what_is_not_a_small_text_file_is_refused(tmp_path, content, cause):
    (tmp_path / "a").write_bytes(content)
    with pytest.raises(InputError, match=cause):
        read_text(tmp_path / "a", 2048)


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"cannot read .*absent: No such file"):
        read_text(tmp_path / "absent", 10)


@pytest.mark.parametrize("link", [os.symlink, os.link])
def test_an_input_is_not_overwritten_under_another_name(tmp_path, link):
    source = tmp_path / "in"
    source.write_text("kept")
    link(source, tmp_path / "out")
    with pytest.raises(InputError, match="is the input"):
        write_atomically(tmp_path / "out", b"lost", inputs=[source])
    assert source.read_text() == "kept"


def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path, monkeypatch):
    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    (tmp_path / "out").write_text("old")
    monkeypatch.setattr(os, "fsync", full_disk)
    with pytest.raises(InputError, match="No space left"):
        write_atomically(tmp_path / "out", b"new")
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("out", "old")]
