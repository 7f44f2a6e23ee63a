"""What columns are usually called. Names are plain: lower case, with no spaces or marks."""

from itertools import product

from pipeline.data.reading.names import plain, untyped

_KEYS = ("id", "uuid", "key", "code", "number", "no", "nr", "")


def _keyed(*stems: str) -> list[list[str]]:
    return [[stem + suffix for stem in stems] for suffix in _KEYS]


_USERS = (
    "user",
    "customer",
    "cust",
    "client",
    "member",
    "buyer",
    "shopper",
    "reviewer",
    "listener",
)
_ITEMS = ["item", "product", "movie", "film", "book", "song", "track", "article", "video", "game"]
_ITEMS += ["podcast", "episode", "course", "recipe", "anime", "listing", "business", "content"]
_HAPPENINGS = ("event", "order", "purchase", "invoice", "transaction", "sale", "review", "visit")
_MOMENTS = ("timestamp", "datetime", "time", "date")
_DONE = ("created", "ordered", "purchased", "occurred", "viewed", "played", "rated", "clicked")
_PRODUCT_CODES = ["sku", "isbn", "asin", "stockcode", "ean", "upc", "gtin", "lineitemsku", "iid"]

# For each role, tiers of names from the surest down. Two columns in one tier leave it unsure.
ROLES: dict[str, list[list[str]]] = {
    "user": [
        *_keyed(*_USERS),
        *_keyed("account", "visitor", "author", "reader", "viewer", "player", "person", "profile"),
        ["uid", "email", "customeremail", "useremail", "username", "login"],
        *_keyed("session"),
        ["customername"],
    ],
    "item": [
        *_keyed(*_ITEMS)[:-1],
        [*_PRODUCT_CODES, "productsku", "itemsku"],
        _keyed(*_ITEMS)[-1],
        *_keyed("artist", "variant", "album", "page"),
        ["productname", "itemname", "title"],
    ],
    "time": [
        *([moment] for moment in _MOMENTS[:2]),
        *([happening + moment for happening in _HAPPENINGS] for moment in _MOMENTS),
        ["".join(pair) for pair in product(_DONE[1:], ("at", "on"))],
        *(
            [name]
            for name in (
                "date",
                "time",
                "ts",
                "createdat",
                "created",
                "unixreviewtime",
                "when",
                "day",
            )
        ),
    ],
    "position": [["position", "sessionposition", "sequence", "seq", "step", "order"]],
    "rating": [
        ["rating", "bookrating", "starrating", "userrating"],
        ["stars", "overall"],
        ["score"],
    ],
    "weight": [
        ["quantity", "qty", "lineitemquantity", "quantityordered", "orderquantity"],
        ["units", "count", "plays", "playcount"],
        ["weight"],
    ],
    "basket": [
        *_keyed("order", "basket"),
        *_keyed("invoice", "transaction", "receipt", "cart", "ticket"),
    ],
}

CLOCKS = [["time", "timeofday", "ordertime", "invoicetime", "transactiontime", "eventtime"]]
TITLES = [
    [stem + "title" for stem in ("", *_ITEMS)],
    [stem + "name" for stem in ("lineitem", "display", "artist", *_ITEMS)],
    ["name"],
    ["product", "item", "description"],
]
# In a log, a bare `title` or `name` may be the review's or the customer's.
TITLES_IN_A_LOG = [[name for name in tier if name not in ("title", "name")] for tier in TITLES]
# Columns that say what became of an event.
KINDS = [["eventtype", "event", "type", "action", "transactiontype", "ordertype", "kind"]]
STATUSES = [["status", "orderstatus", "itemstatus", "financialstatus", "linestatus"]]
RETURN_FLAGS = [["returned", "isreturned", "refunded", "isrefunded", "cancelled", "canceled"]]
RETURN_FLAGS += [["isreturn", "return", "isrefund"]]
AVAILABILITY = [["available", "isavailable", "availability", "instock", "isinstock"]]
AVAILABILITY += [["stock", "stockstatus", "stockquantity", "inventory", "quantityavailable"]]
SKIPS = [["skipped", "skip", "completed"]]

USUAL = frozenset(
    name for tiers in (*ROLES.values(), TITLES, [["id"]]) for tier in tiers for name in tier
)


def usual(column: str) -> str:
    return plain(untyped(column))


def named_like(tiers: list[list[str]], columns: list[str]) -> list[list[str]]:
    """The tiers that have any of `columns`, as those columns."""
    found = ([column for column in columns if usual(column) in tier] for tier in tiers)
    return [tier for tier in found if tier]
