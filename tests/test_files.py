"""Every output file is written through `replacing`."""

import os
import stat

import pytest

from adapter._files import replacing

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs links and permission bits")


@pytest.mark.parametrize("failure", [OSError("The disk is full"), KeyboardInterrupt()])
def test_a_failed_write_leaves_the_old_file_and_nothing_else(tmp_path, failure):
    (tmp_path / "kept").write_bytes(b"old")
    with pytest.raises(type(failure)), replacing(tmp_path / "kept") as file:
        file.write(b"half")
        raise failure
    assert [(path.name, path.read_bytes()) for path in tmp_path.iterdir()] == [("kept", b"old")]


@posix_only
@pytest.mark.parametrize(("private", "mode"), [(False, 0o640), (True, 0o600)])
def test_a_link_and_the_permissions_stay(tmp_path, private, mode):
    real, link = tmp_path / "real", tmp_path / "link"
    real.touch()
    real.chmod(0o640)
    link.symlink_to(real)
    with replacing(link, private=private) as file:
        file.write(b"new")
    assert (link.is_symlink(), real.read_bytes(), stat.S_IMODE(real.stat().st_mode)) == (True, b"new", mode)


@posix_only
def test_a_pipe_is_written_to_and_not_replaced(tmp_path):
    os.mkfifo(tmp_path / "pipe")
    reader = os.open(tmp_path / "pipe", os.O_RDONLY | os.O_NONBLOCK)
    with replacing(tmp_path / "pipe") as file:
        file.write(b"through")
    assert os.read(reader, 100) == b"through"
    os.close(reader)
