import numpy as np
import pyarrow as pa
import pytest

from unbraid.jobs.columns import load_columns
from unbraid.jobs.problems import Refusal
from unbraid.jobs.store import key


def test_columns_of_many_pieces_come_back_whole_and_alone(account):
    mine, rows = account(), np.arange(700_000)
    names = pa.array(np.array(["a", "é"])[rows % 2]).dictionary_encode()
    table = pa.table({"layout": rows / 7, "0": names, "when": rows.astype("datetime64[us]")})
    dataset = mine.add_dataset(table, None, None)
    assert load_columns(mine.store, dataset.id).equals(table)
    assert load_columns(mine.store, dataset.id, ["when", "when"]).equals(table.select(["when"]))
    assert mine.store.redis.ttl(key("columns", dataset.id)) == -1


def test_a_refused_dataset_leaves_nothing_behind(account):
    table = pa.table({"y": np.arange(1000.0)})
    mine = account(max_stored_bytes=table.nbytes + 1)  # No room for its description.
    with pytest.raises(Refusal, match="stored bytes"):
        mine.add_dataset(table, None, None)
    assert mine.store.redis.keys() == []
