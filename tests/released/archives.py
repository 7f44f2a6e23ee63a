"""Write and extract the fixture archives, which store a placeholder for each absolute path."""

import sqlite3
import tarfile
from contextlib import closing
from pathlib import Path

# Stands for the directory that the archive was created from, or is extracted to.
DIRECTORY_PLACEHOLDER = "@DIRECTORY@"
SQLITE_HEADER = b"SQLite format 3\0"


def list_archives(name="*"):
    """Return every frozen release's archive of this name."""
    return sorted(Path(__file__).parent.glob(f"*/{name}.tar.xz"))


def get_release_name(archive_path):
    return archive_path.parent.name


def write_archive(source_directory, archive_path):
    """Compress `source_directory`, after replacing its own path in its files."""
    replace_text(source_directory, str(source_directory), DIRECTORY_PLACEHOLDER)
    with tarfile.open(archive_path, "w:xz", format=tarfile.GNU_FORMAT, preset=9) as archive:
        for path in sorted(source_directory.iterdir()):
            archive.add(path, path.name, filter=_remove_owner)


def extract_archive(archive_path, output_directory):
    """Restore the files as if the release had written them in `output_directory`."""
    with tarfile.open(archive_path) as archive:
        archive.extractall(output_directory, filter="data")
    replace_text(output_directory, DIRECTORY_PLACEHOLDER, str(output_directory))
    return output_directory


def replace_text(directory, old_text, new_text):
    """Replace `old_text` in the text files and SQLite databases under `directory`."""
    for path in [path for path in directory.rglob("*") if path.is_file()]:
        content = path.read_bytes()
        if old_text.encode() not in content:
            continue
        if content.startswith(SQLITE_HEADER):
            _rebuild_database(path, old_text, new_text)
        else:
            path.write_bytes(content.decode().replace(old_text, new_text).encode())


def _rebuild_database(path, old_text, new_text):
    # An UPDATE would leave `old_text` in the file's free pages.
    with closing(sqlite3.connect(path)) as database:
        script = "\n".join(database.iterdump())
    path.unlink()
    with closing(sqlite3.connect(path)) as database:
        database.executescript(script.replace(old_text, new_text))


def _remove_owner(member):
    return member.replace(uid=0, gid=0, uname="", gname="", deep=False)
