"""Numbers that a row's values alone decide, so that no other row moves it."""

import numpy as np
import pandas as pd


def row_hashes(rows: pd.DataFrame, seed: int = 0) -> np.ndarray:
    """64 bits for each row, which depend on nothing but its values."""
    hashes = pd.util.hash_pandas_object(rows, index=False, hash_key=f"{seed:016d}")
    return pd.util.hash_array(hashes.to_numpy())


def shares_of(ids: pd.Series, count: int) -> np.ndarray:
    """For each id, a number below `count`, which no seed's split or sample goes along with."""
    return (row_hashes(ids.to_frame(), seed=2**32) % count).astype(np.int64)
