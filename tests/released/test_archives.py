"""The archives are small, and hold nothing of the machine that wrote them."""

import re
import tarfile

import pytest

from tests.released.archives import list_archives

MAX_ARCHIVE_BYTES = 400_000
MAX_RELEASE_BYTES = 1_000_000
# A path that the placeholder does not precede. A Bento's Dockerfile names paths in its image.
HOST_PATH = re.compile(rb"(?<![\w@.])/(?:tmp|var/tmp|private|home|Users|root|work)/")
PICKLE_HEADER = re.compile(rb"\x80(?:[\x02\x03]|[\x04\x05]\x95)")

each_archive = pytest.mark.parametrize(
    "archive_path", list_archives(), ids=lambda path: f"{path.parent.name}-{path.name}"
)


def read_files(archive_path):
    with tarfile.open(archive_path) as archive:
        return {file.name: archive.extractfile(file).read() for file in archive if file.isfile()}


@each_archive
def test_archive_is_small(archive_path):
    assert archive_path.stat().st_size < MAX_ARCHIVE_BYTES
    assert sum(path.stat().st_size for path in archive_path.parent.iterdir()) < MAX_RELEASE_BYTES


@each_archive
def test_archive_has_no_host_path(archive_path):
    files = read_files(archive_path)
    names = [name for name, content in files.items() if HOST_PATH.search(content)]
    assert [name for name in names if not name.endswith("/Dockerfile")] == []


@each_archive
def test_archive_headers_name_no_owner(archive_path):
    with tarfile.open(archive_path) as archive:
        owners = {(member.uid, member.gid, member.uname, member.gname) for member in archive}
    assert owners == {(0, 0, "", "")}


@each_archive
def test_archive_has_no_pickle(archive_path):
    files = read_files(archive_path)
    # A safetensors file starts with its header's length, which can equal a pickle's first bytes.
    names = [name for name, content in files.items() if content[8:9] != b"{"]
    assert [name for name in names if PICKLE_HEADER.match(files[name])] == []
