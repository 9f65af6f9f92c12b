import numpy as np
import pyarrow as pa
import pytest

from unbraid.jobs.columns import open_table
from unbraid.jobs.connection import key
from unbraid.jobs.problems import Refusal


def stored(account, table):
    dataset = account.add_dataset(table, None, None)
    return dataset, open_table(account.store, dataset.id)


def test_columns_come_back_whole_alone_and_by_rows(account):
    mine, rows = account(), np.arange(300_000)
    names = pa.array(np.array(["a", "é"])[rows % 2], mask=rows % 5 == 0).dictionary_encode()
    table = pa.table({"layout": rows / 7, "0": names, "when": rows.astype("datetime64[us]")})
    marked = [field.with_metadata({"of": field.name}) for field in table.schema]
    table = table.cast(pa.schema(marked, {"of": "the table"}))
    dataset, kept = stored(mine, table)
    assert kept.read(kept.names).equals(table, check_metadata=True)
    assert kept.read(["when", "when"]).equals(table.select(["when"]))
    for start, stop in ((0, 1), (131_000, 270_000), (299_999, 10**6), (10**6, 10**7)):
        assert kept.read(kept.names, start, stop).equals(table[start:stop])
    assert mine.store.redis.ttl(key("columns", dataset.id)) == -1


def test_a_row_loads_only_its_block_and_a_repeated_text_is_not_multiplied(account):
    distinct = pa.array([f"{row:01000}" for row in range(10_000)])
    for cells in (distinct, distinct.dictionary_encode()):
        dataset, kept = stored(account(), pa.table({"note": cells}))
        assert kept.size(5000, 5001) <= 2 << 20 < dataset.bytes / 4
        assert kept.read(["note"], 5000, 5001)["note"].to_pylist() == [distinct[5000].as_py()]
    repeated = pa.DictionaryArray.from_arrays(np.zeros(10_000, "int32"), ["x" * (3 << 20)])
    assert stored(account(), pa.table({"note": repeated}))[0].bytes < 4 << 20


def test_a_dataset_that_fills_redis_halfway_leaves_nothing_behind(account):
    mine, redis = account(), account().store.redis
    texts = [f"{number:0100}" for number in range(30_000)]  # Each block stores them again.
    notes = pa.DictionaryArray.from_arrays(np.arange(1_500_000, dtype="int32") % len(texts), texts)
    before = redis.info()
    redis.config_set("maxmemory", before["used_memory"] + (25 << 20))
    try:
        with pytest.raises(Refusal, match="Redis is full"):
            mine.add_dataset(pa.table({"note": notes}), None, None)
    finally:
        redis.config_set("maxmemory", 0)
    assert redis.info()["total_net_input_bytes"] > before["total_net_input_bytes"] + (5 << 20)
    assert redis.keys() == []


def test_a_refused_dataset_leaves_nothing_behind(account):
    table = pa.table({"y": np.arange(400_000.0)})
    mine = account(max_stored_bytes=table.nbytes + 1)  # It passes the limit in its last block.
    with pytest.raises(Refusal, match="stored bytes"):
        mine.add_dataset(table, None, None)
    assert mine.store.redis.keys() == []
