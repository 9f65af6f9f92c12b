import pytest

from unbraid.saving import replacing


def test_a_file_is_replaced_only_by_a_complete_one(tmp_path):
    (path := tmp_path / "rows.csv").write_bytes(b"old")
    path.chmod(0o600)
    with pytest.raises(KeyboardInterrupt), replacing(path) as file:
        file.write(b"half")
        raise KeyboardInterrupt
    assert path.read_bytes() == b"old"
    with replacing(path) as file:
        file.write(b"new")
    assert (path.read_bytes(), path.stat().st_mode & 0o777) == (b"new", 0o600)
    assert list(tmp_path.iterdir()) == [path]
