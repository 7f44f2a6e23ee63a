"""Generated event logs, and shortcuts from a log to a score."""

import numpy as np
import pandas as pd
from hypothesis import strategies as st

from pipeline.data.frames import from_table
from pipeline.data.negatives import evaluation_candidates
from pipeline.data.splits import SplitSettings, split
from pipeline.evaluation.cases import Cases

DAY = 86_400
START = 1_700_000_000
SHELVES = ["Tea", "Tools", "Toys", "Books", "Boots", "Bulbs"]


def shop_log(users=150, items=120, length=12, seed=0):
    """Each user walks along one of six shelves, so both taste and order can be learned."""
    rng = np.random.default_rng(seed)
    width = items // 6
    rows = [
        (f"u{user}", f"i{user % 6 * width + (start + step) % width}", START + step * DAY + user)
        for user, start in enumerate(rng.integers(width, size=users))
        for step in range(length)
    ]
    return pd.DataFrame(rows, columns=["user", "item", "time"])


def shop_items(items=120):
    """What `shop_log` walks along, and one more item on each shelf, which has no events."""
    shelves = {f"i{item}": item // (items // 6) for item in range(items)}
    shelves |= {f"new{shelf}": shelf for shelf in range(6)}
    rows = [(item, f"{SHELVES[shelf]} {item}", SHELVES[shelf]) for item, shelf in shelves.items()]
    return pd.DataFrame(rows, columns=["item", "title", "genre"])


def rating_log(users=120, items=60, length=30, seed=0):
    """Half-star ratings, from a user's and an item's bias and the user's taste for the shelf."""
    rng = np.random.default_rng(seed)
    pairs = [(u, i) for u in range(users) for i in rng.choice(items, length, replace=False)]
    user, item = np.array(pairs).T
    likes = np.where((user + item // (items // 6)) % 2, 0.7, -0.7)
    biases = rng.normal(0, 0.4, users)[user] + rng.normal(0, 0.4, items)[item]
    ratings = (2 * (3 + likes + biases + rng.normal(0, 0.3, len(user)))).round().clip(1, 10) / 2
    log = pd.DataFrame({"user": user, "item": item, "rating": ratings})
    times = START + np.arange(len(log)) % length * DAY // 5
    return log.assign(
        user="u" + log["user"].astype(str), item="i" + log["item"].astype(str), time=times
    )


def table(*rows):
    """Rows written as "user item [time]"."""
    cells = [row.split() for row in rows]
    return pd.DataFrame(cells, columns=["user", "item", "time"][: len(cells[0])])


def events_of(log, ties="basket"):
    return from_table(log, ties, [])


def leave_one_out(log, ties="basket"):
    return split(events_of(log, ties), SplitSettings(kind="leave-one-out"), ties)


def cases_for(recommender, fitted, held_out, negatives=20):
    drawn = evaluation_candidates(fitted, held_out, fitted["item"], negatives, seed=0)
    return Cases.build(recommender.contents, fitted, held_out, drawn)


small_logs = (
    st.lists(
        st.tuples(st.sampled_from("abcde"), st.sampled_from("pqrstuvw"), st.integers(0, 9)),
        min_size=1,
        max_size=60,
    )
    .map(
        lambda rows: pd.DataFrame(
            [(user, item, START + day * DAY) for user, item, day in rows],
            columns=["user", "item", "time"],
        )
    )
    .filter(lambda log: log.groupby("user")["time"].nunique().max() > 1)
)


def orders(days=30, users=400, a_day=60, seed=0):
    """A shop's export: orders of one to three lines, each from its customer's shelf."""
    rng = np.random.default_rng(seed)
    rows = []
    for number in range(days * a_day):
        user = rng.integers(users)
        when = pd.Timestamp("2024-03-01") + pd.Timedelta(seconds=number * DAY // a_day)
        for item in rng.choice(200, rng.integers(1, 4), replace=False):
            sku = f"{user % 4 * 200 + item:05}"
            rows.append((f"A{number}", f"c{user}", sku, f"Thing {sku}", str(when), 1 + item % 2))
    header = ["Order ID", "Customer ID", "SKU", "Product Name", "Order Date", "Quantity"]
    return pd.DataFrame(rows, columns=header)


ORDER_COLUMNS = {
    "user": "Customer ID",
    "item": "SKU",
    "time": "Order Date",
    "weight": "Quantity",
    "basket": "Order ID",
}
