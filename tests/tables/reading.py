from unbraid import read_table
from unbraid.tables import ReadOptions, describe


def read(text, **options):
    return read_table(text.encode() if isinstance(text, str) else text, ReadOptions(**options))


def column(*cells, **options):
    """A column of these cells beside a plain one, and its summary."""
    table = read("n\tv\n" + "".join(f"1\t{cell}\n" for cell in cells), **options)
    return table["v"].to_pylist(), describe(table).columns[1]
