"""Writes JSON and Parquet files as pandas, pyarrow and Spark do, and the rows that pyarrow reads from them.

Usage: make_dataset_fixtures.py internal/dataset/testdata [--spark]. Spark needs pyspark and Java.
"""

import datetime as dt
import json
import math
import shutil
import sys
import tempfile
import uuid
from decimal import Decimal
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq


def trimmed(text: str) -> str:
    return text.rstrip("0").rstrip(".") if "." in text else text


def plain(scalar: Any) -> Any:
    """A value by the rules of docs/guides/datasets.md."""
    kind, value = scalar.type, scalar.as_py()
    if value is None:
        return None
    if pa.types.is_map(kind):
        return {str(pair[0].as_py()): plain(pair[1]) for pair in scalar.values}
    if pa.types.is_struct(kind):
        return {name: plain(member) for name, member in scalar.items()}
    if isinstance(value, list):
        return [plain(item) for item in scalar.values]
    if isinstance(kind, pa.JsonType):
        return json.loads(value)
    if pa.types.is_float32(kind):
        value = float(str(np.float32(value)))
    if isinstance(value, Decimal):
        value = float(value) if kind.scale else int(value)
    if isinstance(value, dt.datetime) and value.tzinfo:
        value = value.astimezone(dt.UTC).replace(tzinfo=None)
    if isinstance(value, dt.date | dt.time):
        return trimmed(value.isoformat())
    if isinstance(value, dt.timedelta):
        return value.total_seconds()
    if isinstance(value, bytes):
        return value.decode()
    if isinstance(value, uuid.UUID) or (isinstance(value, int) and abs(value) >= 2**53):
        return str(value)
    return None if isinstance(value, float) and not math.isfinite(value) else value


def write_rows(path: Path, table: Any) -> None:
    rows = [{name: plain(table[name][row]) for name in table.column_names} for row in range(len(table))]
    path.write_text("".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows))


def arrow_types() -> Any:
    moment, early = dt.datetime(2024, 2, 29, 12, 30, 0, 250000), dt.datetime(1969, 7, 20, 20, 17, 40, 5000)
    spans = [dt.timedelta(seconds=90), dt.timedelta(days=-1)]
    columns: dict[str, tuple[Any, list[Any]]] = {
        "float16": (pa.float16(), [np.float16(0.1), np.float16(-65504)]),
        "float32": (pa.float32(), [0.1, math.inf]),
        "float64": (pa.float64(), [1e-300, math.nan]),
        "decimal_small": (pa.decimal128(5, 2), [Decimal("9.50"), Decimal("-0.01")]),
        "decimal_middle": (pa.decimal128(18, 3), [Decimal("123456789012.345"), Decimal(-1)]),
        "decimal_id": (pa.decimal128(38, 0), [Decimal(10**30 + 1), Decimal(-7)]),
        "decimal256": (pa.decimal256(60, 30), [Decimal(1) / 3, Decimal("-2.5")]),
        "date32": (pa.date32(), [moment.date(), dt.date(1, 1, 1)]),
        "date64": (pa.date64(), [moment.date(), early.date()]),
        "zoned": (pa.timestamp("us", "Asia/Tokyo"), [moment, early]),
        "uuid": (pa.uuid(), [uuid.UUID(int=2**127 + 255).bytes, bytes(16)]),
        "json": (pa.json_(), ['{"a": [1, null]}', '{"b": "x"}']),
        "bool": (pa.bool_(), [True, False]),
        "null": (pa.null(), [None, None]),
        "large_string": (pa.large_string(), ["東京", ""]),
        "string_view": (pa.string_view(), ["a", "b"]),
        "binary": (pa.binary(), [b"text", b""]),
        "fixed_binary": (pa.binary(2), [b"ab", b"cd"]),
        "dictionary": (pa.dictionary(pa.int8(), pa.string()), ["yes", "no"]),
        "fixed_list": (pa.list_(pa.float16(), 2), [[np.float16(1), None], [np.float16(0.5), np.float16(2)]]),
        "large_list": (pa.large_list(pa.list_(pa.string())), [[["a"], [], None, ["b", None]], []]),
        "empty_list": (pa.list_(pa.null()), [[], [None]]),
        "single_fields": (pa.list_(pa.struct([("a", pa.int8())])), [[{"a": 1}, None, {"a": None}], []]),
        "map": (pa.map_(pa.int32(), pa.list_(pa.date32())), [[(1, [early.date()]), (-2, None)], []]),
        "maps": (
            pa.list_(pa.map_(pa.string(), pa.struct([("x", pa.bool_())]))),
            [[[("a", {"x": True}), ("b", None)], None, []], []],
        ),
        "struct": (
            pa.struct([("n", pa.int64()), ("took", pa.list_(pa.duration("us")))]),
            [{"n": 5, "took": spans}, {}],
        ),
    }
    for bits in (8, 16, 32, 64):
        columns[f"int{bits}"] = (pa.type_for_alias(f"int{bits}"), [-(2 ** (bits - 1)), 1])
        columns[f"uint{bits}"] = (pa.type_for_alias(f"uint{bits}"), [2**bits - 1, 0])
    for unit in ("s", "ms", "us", "ns"):
        columns[f"timestamp_{unit}"] = (pa.timestamp(unit), [moment, early])
        columns[f"duration_{unit}"] = (pa.duration(unit), spans)
        columns[f"time_{unit}"] = (
            pa.time32(unit) if unit in ("s", "ms") else pa.time64(unit),
            [moment.time(), dt.time(23, 59, 59)],
        )
    return pa.table({name: pa.array([first, None, second], kind) for name, (kind, (first, second)) in columns.items()})


def write_arrow(folder: Path) -> None:
    types = arrow_types()
    pq.write_table(types, folder / "types.parquet", write_statistics=False)
    older = {
        "use_deprecated_int96_timestamps": True,
        "use_compliant_nested_type": False,
        "store_decimal_as_integer": True,
    }
    pq.write_table(
        types,
        folder / "types.older.parquet",
        write_statistics=False,
        use_dictionary=False,
        data_page_version="2.0",
        **older,
    )
    write_rows(folder / "types.jsonl", pq.read_table(folder / "types.parquet"))

    # Each column has its own codec, and lists run over pages and row groups.
    codecs = ("none", "snappy", "gzip", "brotli", "zstd", "lz4")
    encodings = {
        "delta": "DELTA_BINARY_PACKED",
        "split": "BYTE_STREAM_SPLIT",
        "prefix": "DELTA_BYTE_ARRAY",
        "length": "DELTA_LENGTH_BYTE_ARRAY",
    }
    columns: dict[str, Any] = {codec: [f"row {row}" for row in range(12)] for codec in codecs}
    columns |= {"delta": range(-6, 6), "split": np.arange(12) / 4, "prefix": columns["none"], "length": columns["none"]}
    columns["lists"] = [[row % 2] * (row % 4) ** 5 for row in range(12)]
    pq.write_table(
        pa.table(columns),
        folder / "codecs.parquet",
        compression={codec: codec for codec in codecs},
        column_encoding=encodings,
        use_dictionary=False,
        write_statistics=False,
        row_group_size=7,
        data_page_size=64,
        write_batch_size=4,
    )
    write_rows(folder / "codecs.jsonl", pq.read_table(folder / "codecs.parquet"))


def write_pandas(folder: Path) -> None:
    """The index is that of a shuffled sample."""
    frame = pd.DataFrame(
        {"q": ["Red/pink?", "東京?", "Green?"], "a": [["rose"], [], ["leaf", "moss"]], "x": [0.5, math.nan, 2]},
        index=[10, 2, 7],
    )
    for orient in ("columns", "index", "split", "records", "table", "values"):
        frame.to_json(folder / f"{orient}.json", orient=orient)
    frame.to_json(folder / "lines.json", orient="records", lines=True)
    frame.to_json(folder / "split_no_index.json", orient="split", index=False, indent=1)
    (folder / "lists.json").write_text(json.dumps(frame.to_dict("list")))
    frame.to_parquet(folder / "frame.parquet")


SPARK_COLUMNS = """
    cast(9.5 as decimal(5, 2)) small, cast(-1.25 as decimal(18, 4)) middle, cast(1 / 3 as decimal(38, 18)) large,
    timestamp'1969-07-20 20:17:40.5' moment, timestamp_ntz'2024-02-29 12:30:00' local,
    date'2024-02-29' day, cast(-1 as tinyint) tiny,
    array(1, 2) numbers, array('a', null) gaps, array(named_struct('a', 1), named_struct('a', 2)) single_fields,
    array(named_struct('a', 1, 'b', 'x')) pairs, array(array(1), array(2, 3)) nested, slice(array(1), 1, 0) empty,
    map('k', array(1), 'l', null) map, interval '1 00:00:01.5' day to second took
"""
VARIANTS = [
    {"value": 1, "list": [1.5, "a", None, [True]], "mixed": -(10**25), "only": {"x": 1e300}, "none": None},
    {"value": 70000, "list": [], "mixed": "long " * 20, "id": 2**40},
]


def write_spark(folder: Path) -> None:
    from pyspark.sql import SparkSession

    spark = SparkSession.builder.master("local[1]").config("spark.sql.session.timeZone", "UTC").getOrCreate()

    def write(name: str, columns: str, codec: str = "snappy") -> None:
        with tempfile.TemporaryDirectory() as out:
            spark.sql(f"select {columns} from range(2)").coalesce(1).write.parquet(
                out, mode="overwrite", compression=codec
            )
            shutil.copyfile(next(Path(out).glob("*.parquet")), folder / f"{name}.parquet")

    write("spark", SPARK_COLUMNS)
    write("hadoop_lz4", "id", "lz4")
    texts = [json.dumps(value) for value in VARIANTS]
    columns = f"parse_json(if(id = 0, '{texts[0]}', '{texts[1]}')) v, "
    columns += "cast(timestamp'2024-02-29 12:30:00' as variant) moment, interval '2' second took"
    write("variant", columns)
    spark.conf.set("spark.sql.variant.writeShredding.enabled", "false")
    spark.conf.set("spark.sql.parquet.variant.annotateLogicalType.enabled", "false")
    write("variant.whole", columns)
    (folder / "variant.jsonl").write_text(
        "".join(json.dumps({"v": v, "moment": "2024-02-29T12:30:00", "took": 2}) + "\n" for v in VARIANTS)
    )
    spark.conf.set("spark.sql.parquet.writeLegacyFormat", "true")
    write("spark.legacy", SPARK_COLUMNS)
    table = pq.read_table(folder / "spark.parquet")
    write_rows(
        folder / "spark.jsonl", table.set_column(table.num_columns - 1, "took", table["took"].cast(pa.duration("us")))
    )


def main() -> None:
    testdata = Path(sys.argv[1])
    for name in ("parquet", "orients"):
        (testdata / name).mkdir(exist_ok=True)
    write_arrow(testdata / "parquet")
    write_pandas(testdata / "orients")
    if "--spark" in sys.argv:
        write_spark(testdata / "parquet")


if __name__ == "__main__":
    main()
