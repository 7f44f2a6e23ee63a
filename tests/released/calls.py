"""Call a recommender's public methods, and convert the results to JSON values."""

import pandas as pd
import pytest

TOLERANCE = {"rel": 1e-3, "abs": 1e-4}


def call_method(model, method, arguments):
    """Return `source` (None if the method has none) and `scores`, a dict in the result's order."""
    result = getattr(model, method)(**arguments)
    if not isinstance(result, pd.DataFrame):
        return {"source": result.source, "scores": {item.id: item.score for item in result}}
    keys = result["user"] + " " + result["item"]
    if method == "predict":
        keys += result["fallback"].map({True: " fallback", False: ""})
    values = result["rating" if method == "predict" else "score"]
    return {"source": None, "scores": dict(zip(keys, values.tolist(), strict=True))}


def record_call(model, method, **arguments):
    expected = call_method(model, method, arguments)
    # Six digits exceed the tests' tolerance, and halve the archive's size.
    expected["scores"] = {key: float(f"{score:.6g}") for key, score in expected["scores"].items()}
    return {"method": method, "arguments": arguments, "expected": expected}


def assert_call_matches(model, call):
    actual = call_method(model, call["method"], call["arguments"])
    assert_result_matches(actual, call["expected"], (call["method"], call["arguments"]))


def assert_result_matches(actual, expected, description=None):
    """Require the same scores in the same order. Items whose scores tie may be swapped."""
    assert actual["source"] == expected["source"], description
    assert actual["scores"] == pytest.approx(expected["scores"], **TOLERANCE), description
    in_order = pytest.approx(list(expected["scores"].values()), **TOLERANCE)
    assert list(actual["scores"].values()) == in_order, description
