import os
import subprocess
import sys

import numpy as np
import pytest

from pavesearch.features.cache import MOST_SMALL_SHARDS, RowCache, default_cache_folder

KEY = "0123456789abcdef" * 2


def digests(numbers):
    return [f"{number:032x}"[::-1] for number in numbers]


def rows(numbers):
    return np.outer(list(numbers), [1, 2, 3]).astype(np.float32)


def write(cache, numbers):
    cache.write(KEY, digests(numbers), rows(numbers))


def test_rows_come_back_in_the_order_asked_with_the_missing_ones_named(tmp_path):
    cache = RowCache(tmp_path / "new")
    assert cache.read(KEY, digests([1]))[0] is None
    write(cache, [1, 2, 3])
    write(cache, [3, 4])
    found, missing = cache.read(KEY, digests([4, 9, 1, 4, 9]))
    assert missing.tolist() == [1, 4] and found.dtype == np.float32
    np.testing.assert_array_equal(found[[0, 2, 3]], rows([4, 1, 4]))
    assert cache.read("f" * 32, digests([1]))[1].tolist() == [0]
    assert cache.read(KEY, [])[1].tolist() == []


def flip_a_value(data):
    position = data.index(rows([7]).tobytes())
    return data[:position] + b"\x01" + data[position + 1 :]


@pytest.mark.parametrize(
    "damage", [flip_a_value, lambda data: data[:-40], lambda data: b"", lambda data: b"text"]
)
def test_a_damaged_shard_counts_as_missing_until_it_is_written_again(tmp_path, damage):
    cache = RowCache(tmp_path)
    write(cache, [7])
    (shard,) = tmp_path.rglob("*.npz")
    shard.write_bytes(damage(shard.read_bytes()))
    write(cache, [8])
    assert cache.read(KEY, digests([7, 8]))[1].tolist() == [0]
    write(cache, [7])
    np.testing.assert_array_equal(cache.read(KEY, digests([7, 8]))[0], rows([7, 8]))


class Unpickled:
    def __init__(self, marker):
        self.marker = marker

    def __reduce__(self):
        return os.mkdir, (self.marker,)


def test_nothing_is_unpickled(tmp_path):
    cache = RowCache(tmp_path)
    write(cache, [1])
    (shard,) = tmp_path.rglob("*.npz")
    np.savez(shard, digests=np.array(digests([1]), "S32"), rows=np.array([[Unpickled(tmp_path / "ran")]]))
    assert cache.read(KEY, digests([1]))[0] is None
    assert not (tmp_path / "ran").exists()


def test_many_small_writes_from_several_processes_lose_nothing_and_leave_few_files(tmp_path):
    script = (
        "import sys, numpy; from pavesearch.features.cache import RowCache\n"
        "for n in range(int(sys.argv[1]), 300, 3):\n"
        "    digest, row = f'{n:032x}'[::-1], numpy.float32([[n, 2 * n, 3 * n]])\n"
        f"    RowCache({str(tmp_path)!r}).write({KEY!r}, [digest], row)"
    )
    writers = [subprocess.Popen([sys.executable, "-c", script, str(start)]) for start in range(3)]
    assert [writer.wait() for writer in writers] == [0, 0, 0]
    cache = RowCache(tmp_path)
    write(cache, [300])
    found, missing = cache.read(KEY, digests(range(301)))
    assert not len(missing)
    np.testing.assert_array_equal(found, rows(range(301)))
    assert len(list((tmp_path / "features" / KEY).iterdir())) <= MOST_SMALL_SHARDS


def test_a_shared_folder_stays_shared_whatever_the_writers_umask(tmp_path):
    tmp_path.chmod(0o775)
    umask = os.umask(0o077)
    try:
        write(RowCache(tmp_path), [1])
    finally:
        os.umask(umask)
    assert {path.stat().st_mode & 0o777 for path in tmp_path.rglob("*")} == {0o775, 0o644}


def test_a_cache_that_cannot_be_written_is_reported_but_stops_nothing(tmp_path, caplog):
    (tmp_path / "file").touch()
    write(RowCache(tmp_path / "file"), [1])
    assert "could not be cached" in caplog.text


def test_the_environment_moves_the_default_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("PAVESEARCH_CACHE", str(tmp_path))
    assert default_cache_folder() == tmp_path
    monkeypatch.delenv("PAVESEARCH_CACHE")
    assert "pavesearch" in default_cache_folder().parts
