"""What scheduled retraining clears away. The registry's versions all stay."""

import re
import shutil
from pathlib import Path

from dvc.repo import Repo
from dvc.scm import NoSCM
from dvc_data.hashfile.hash_info import HashInfo
from dvc_data.hashfile.tree import Tree

from pipeline.files import read_json
from pipeline.project import BENTO, bento_folder
from pipeline.release import history, registry
from pipeline.release.store import Store


def prune(store: Store, rollbacks: int) -> dict[str, int]:
    """Spare the champion and the `rollbacks` before it. Gives how many of each thing went."""
    lineage = history.lineage(history.moves(store))
    kept = lineage[-rollbacks - 1 :]
    gone = {"Bentos": _prune_bentos(kept), "cached files": 0}
    if len(lineage) > len(kept):
        releases = registry.releases(store)
        raw_data = {releases[version].raw_data or "" for version in kept if version in releases}
        # The runs that made the kept versions all began after this one was made.
        last_dropped = store.client.get_model_version(store.name, str(min(map(int, kept)) - 1 or 1))
        gone["cached files"] = _prune_cache(last_dropped.creation_timestamp / 1000, raw_data)
    return gone


def _prune_bentos(versions: list[str]) -> int:
    """Of a version that was packaged more than once, the newest stays."""
    current = bento_folder(read_json(BENTO)["tag"])
    folders = sorted(
        current.parent.iterdir(), key=lambda path: (path == current, path.stat().st_mtime)
    )
    ours = {
        path: found[1]
        for path in folders
        if (found := re.fullmatch(r"v(\d+)-[0-9a-f]{8}", path.name))
    }
    newest = {version: path for path, version in ours.items() if version in versions}
    old = ours.keys() - {current, *newest.values()}
    for path in old:
        shutil.rmtree(path)
    return len(old)


def _prune_cache(before: float, spared: set[str]) -> int:
    """What is older, and is not `spared`, and is used by neither the project nor any git commit."""
    with Repo() as repo, repo.lock:
        cache, used = repo.cache.local, set(spared)
        # A cache that was put elsewhere may be shared with other projects.
        if not Path(cache.path).resolve().is_relative_to(Path.cwd().resolve()):
            return 0
        in_git = not isinstance(repo.scm, NoSCM) and not repo.scm.no_commits
        for objects in repo.used_objs(all_commits=in_git, force=True, skip_failed=True).values():
            used.update(each.value for each in objects)
        for folder in [name for name in used if name.endswith(".dir") and cache.exists(name)]:
            used.update(member.value for _, _, member in Tree.load(cache, HashInfo("md5", folder)))
        unused = [Path(cache.oid_to_path(name)) for name in cache.all() if name not in used]
        unused += [path for path in Path(repo.stage_cache.cache_dir).rglob("*") if path.is_file()]
        old = [path for path in unused if path.stat().st_mtime < before]
        for path in old:
            path.unlink()
    return len(old)
