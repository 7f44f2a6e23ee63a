"""Public data sets in `../shared/data`, which is outside the repository and may be incomplete."""

from pathlib import Path

import pytest

SHARED_DIRECTORY = Path(__file__).parents[3] / "shared/data"

# The files that tests read from each data set, directly or through its named format.
DATA_SET_FILES = {
    "amazon-beauty": ["Beauty.txt", "Beauty_item2attributes.json"],
    "book-crossing": ["BX-Books.spreadsheet-export.csv", "BX-Users.subset.csv"],
    "gowalla": ["train.txt", "test.txt"],
    "lastfm-s3rec": ["LastFM.txt", "LastFM_sample.txt", "LastFM_item2attributes.json"],
    "ml-100k": ["u.data", "u.item", "u.user"],
    "ml-1m-sample": ["ratings.dat", "movies.dat", "users.dat"],
    "ml-1m-sasrec": ["ml-1m.txt"],
    "ml-latest-small": ["ratings.csv", "movies.csv"],
    "spotify-sessions": ["mini-spotify-data.csv"],
    "the-movies-dataset": ["ratings_small.csv", "links_small.csv", "movies_metadata.4-columns.csv"],
}


def require_shared_path(relative_path):
    """Return the path of a shared file or data set. Skip the test if one of its files is absent."""
    data_set = Path(relative_path).parts[0]
    file_names = [f"{data_set}/{name}" for name in DATA_SET_FILES.get(data_set, ())]
    if relative_path not in DATA_SET_FILES:
        file_names.append(relative_path)
    missing_names = [name for name in file_names if not (SHARED_DIRECTORY / name).is_file()]
    if missing_names:
        pytest.skip(f"../shared/data lacks {', '.join(missing_names)}")
    return SHARED_DIRECTORY / relative_path
