"""The memory that this process may still allocate, and a refusal of input that needs more."""

import resource
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from pipeline.cores import CGROUP
from pipeline.data.limits import REMEDY
from pipeline.errors import MachineError

# For cgroup v2 and v1: the subdirectory, the limit's file, the usage's file, and the prefix of the
# keys in `memory.stat` that cover descendants.
_CGROUP_FILES = {
    "": ("memory.max", "memory.current", ""),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
}


def check_memory(required_bytes: float, available_bytes: int | None = None) -> None:
    if available_bytes is None:
        available_bytes = get_available_memory()
    if required_bytes > available_bytes:
        raise MachineError(
            f"the data needs more than the {available_bytes / 1e9:.1f} GB of memory available; "
            + REMEDY
        )


def get_available_memory(
    cgroup_root: Path = CGROUP, membership_file: Path = Path("/proc/self/cgroup")
) -> int:
    """Return the least, in bytes, that the host, the container and `ulimit -v` leave."""
    import psutil

    candidates = [psutil.virtual_memory().available + psutil.swap_memory().free]
    address_space_limit, _ = resource.getrlimit(resource.RLIMIT_AS)
    if address_space_limit != resource.RLIM_INFINITY:
        candidates.append(address_space_limit - psutil.Process().memory_info().vms)
    if membership_file.exists():
        candidates.extend(_read_cgroup_headroom(cgroup_root, membership_file))
    return max(0, min(candidates))


def _read_cgroup_headroom(cgroup_root: Path, membership_file: Path) -> Iterator[int]:
    """Yield the unused bytes of each limited cgroup, from this process's own up to the root."""
    for line in membership_file.read_text().splitlines():
        _, controller, path = line.split(":", 2)
        if controller not in _CGROUP_FILES:
            continue
        limit_name, usage_name, prefix = _CGROUP_FILES[controller]
        group = PurePosixPath(path.lstrip("/"))
        for directory in (cgroup_root / controller / each for each in (group, *group.parents)):
            limit_file = directory / limit_name
            if not (limit_file.exists() and (limit := limit_file.read_text().strip()).isdigit()):
                continue
            # The usage includes the page cache, which the kernel reclaims on demand.
            statistics = dict(map(str.split, (directory / "memory.stat").read_text().splitlines()))
            cache_keys = f"{prefix}active_file", f"{prefix}inactive_file"
            cache_bytes = sum(int(statistics.get(key, 0)) for key in cache_keys)
            yield int(limit) - int((directory / usage_name).read_text()) + cache_bytes
