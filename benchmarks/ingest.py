"""A shop's CSV from ingest through negatives, at 2.5 and 25 million rows."""

import sys
import tempfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv

from benchmarks.scratch import measured, verdict

_ROWS = (2_500_000, 25_000_000)
_LIMITS = 120, 6
_DAYS, _BLOCK = 730, 500_000


def write_export(path: Path, rows: int) -> None:
    """Orders of 2.5 lines, by a customer for every 25 rows, of an item for every 250.

    Both are long-tailed. 3% of orders are by guests, and 2% of lines are returned a week later.
    """
    rng = np.random.default_rng(0)

    def long_tailed(values: int, count: int) -> np.ndarray:
        return (values * rng.random(count) ** 3).astype(np.int64) * 7919 % values

    def named(prefix: str, numbers: np.ndarray) -> pa.Array:
        return pc.binary_join_element_wise(prefix, pa.array(numbers).cast(pa.string()), "")

    with path.open("wb") as file:
        for start in range(0, rows, _BLOCK):
            orders = np.cumsum(rng.random(_BLOCK) < 0.4)
            users = long_tailed(rows // 25, _BLOCK)[orders]
            guests = (rng.random(_BLOCK) < 0.03)[orders]
            items, quantities = long_tailed(rows // 250, _BLOCK), rng.geometric(0.7, _BLOCK)
            times = 1_600_000_000 + (start + orders * 2.5) * _DAYS * 86_400 // rows
            returns, bought = np.split(rng.choice(_BLOCK, _BLOCK // 25, replace=False), 2)
            for column in (orders, users, guests, items):
                column[returns] = column[bought]
            quantities[returns] = -1
            times[returns] = np.minimum(times[bought] + 7 * 86_400, 1_600_000_000 + _DAYS * 86_400)
            columns = {
                "order_id": named("A", start + orders),
                "customer_id": pc.if_else(guests, "guest", named("C", users)),
                "sku": named("SKU-", items),
                "ordered_at": times.astype(np.int64).astype("datetime64[s]"),
                "quantity": quantities,
            }
            options = pyarrow.csv.WriteOptions(include_header=not start, quoting_style="none")
            pyarrow.csv.write_csv(pa.table(columns), file, options)


def main() -> None:
    for rows in _ROWS:
        with tempfile.TemporaryDirectory() as scratch:
            folder = Path(scratch)
            write_export(folder / "orders.csv", rows)
            print(f"{rows:,} rows, {(folder / 'orders.csv').stat().st_size / 1e9:.2f} GB")
            costs = {
                "recmill explore": measured(folder, "recmill", "explore", "orders.csv"),
                "recmill init": measured(folder, "recmill", "init", "shop", "--data", "orders.csv"),
                "dvc repro negatives": measured(folder / "shop", "dvc", "repro", "negatives"),
            }
            for name, (seconds, gigabytes) in costs.items():
                print(f"  {name:22}{seconds:6.1f} s{gigabytes:6.2f} GB", flush=True)
    met = all(
        cost < limit for cost, limit in zip(costs["dvc repro negatives"], _LIMITS, strict=True)
    )
    sys.exit(verdict({"{} s and {} GB".format(*_LIMITS): met}))


if __name__ == "__main__":
    main()
