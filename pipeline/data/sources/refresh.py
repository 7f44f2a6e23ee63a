"""Bringing `data/source/` up to date. Every command that reads a source does it through here."""

import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from pipeline.data.members import SQLITE, Member, members
from pipeline.data.overlap import earlier_name, version
from pipeline.data.sources.credentials import ResolvedSource, resolve_sources
from pipeline.data.sources.releases import CREDIT
from pipeline.data.sources.sample import fetch_sample
from pipeline.data.sources.settings import FOLDER, QUERY_REQUIRED, Source
from pipeline.data.sources.sqlite import format_sqlite_url
from pipeline.data.sources.store import Store
from pipeline.data.sources.unpacking import Unpacker
from pipeline.data.table_formats import is_delta_table
from pipeline.errors import RecmillError
from pipeline.files import PARTIAL
from pipeline.project import ARTIFACTS, DATA, PARAMS, REPORTS, STATE

if TYPE_CHECKING:
    from pipeline.data.sources.download import Download


def refresh_project(sources: Mapping[str, Source] | None, notice: Callable[[str], None]) -> None:
    """None stands for the sample."""
    if sources is None and fetch_sample(DATA):
        notice(f"Fetched the sample into {DATA}/.\n{CREDIT}\n")
    elif sources and (changed := refresh(sources, notice=notice)):
        notice(f"Files that the source changed in {FOLDER}/: {changed:,}")


def refresh(
    sources: Mapping[str, Source],
    downloads: Mapping[str, "Download"] | None = None,
    notice: Callable[[str], None] = lambda _: None,
) -> int:
    """Returns how many files changed. Nothing does until every source has been read whole.

    `downloads` holds the URLs that the caller has fetched already.
    """
    resolved, store = resolve_sources(sources), Store(notice)
    FOLDER.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=PARTIAL, dir=FOLDER) as scratch:
        drafts = {name: Path(scratch, "new", name) for name in sources}
        downloads = dict(downloads or {})
        for name, source in resolved.items():
            try:
                skipped = _not_for(source, resolved)
                if others := _fetch(source, drafts[name], skipped, downloads, Path(scratch)):
                    notice(
                        f"source.{name}: {len(others):,} not read for their suffix, such as "
                        f"{min(others)}; `files` (`--files PATTERN`) chooses what is read"
                    )
                appends = source.effective_mode == "append"
                if not (
                    any(drafts[name].iterdir()) or (appends and store.has_accepted_files(name))
                ):
                    expected = source.files or "data files"
                    raise RecmillError(f"{source.display_name} holds no {expected}")
            except (RecmillError, OSError) as error:
                kept = f"\n{FOLDER}/ is as it was." if (FOLDER / name).exists() else ""
                raise RecmillError(f"source.{name}: {error}{kept}") from None
        change_count = 0
        for name, source in resolved.items():
            if source.kind == "url":
                _align_download_names(downloads[source.location], drafts[name], FOLDER / name)
            apply = store.append_files if source.effective_mode == "append" else store.replace_files
            change_count += apply(name, drafts[name])
        return change_count


def _not_for(source: Source, sources: Mapping[str, Source]) -> list[Path]:
    """A source's folder may hold the project itself, or the file of another source."""
    others = [each for each in sources.values() if each.location != source.location]
    files = [each.path for each in others if each.kind == "path" and each.path.is_file()]
    return [path.resolve() for path in (FOLDER, ARTIFACTS, REPORTS, STATE, *files)]


def _fetch(
    source: ResolvedSource,
    draft: Path,
    skipped: list[Path],
    downloads: dict[str, "Download"],
    scratch: Path,
) -> list[str]:
    """Returns the names of the files that do not look like data."""
    draft.mkdir(parents=True)
    others: list[str] = []
    if source.kind == "database":
        from pipeline.data.sources.database import export_query

        if source.query is None:
            raise RecmillError(QUERY_REQUIRED)
        export_query(source, draft / "query.parquet")
        return others
    if source.kind == "path" and is_delta_table(source.path):
        from pipeline.data.sources.delta import export_delta_table

        if source.query is not None:
            raise RecmillError(f"{source.path} is a Delta table, which takes no `query`")
        export_delta_table(source.path, draft / "table.parquet")
        return others
    if source.kind == "path":
        found = members(
            source.path,
            source.files,
            lambda file: any(map(file.resolve().is_relative_to, skipped)),
            others.append,
        )
    else:
        from pipeline.data.sources.download import download

        if source.location not in downloads:
            downloads[source.location] = download(source, Path(tempfile.mkdtemp(dir=scratch)))
        found = members(downloads[source.location].path, source.files, passed_over=others.append)
    unpacker = Unpacker()
    for file in found:
        target = draft / str(file.name).lstrip(".")
        while target.exists():  # such as a.csv beside a.csv.gz
            target = target.with_stem(f"{target.stem}+")
        target.parent.mkdir(parents=True, exist_ok=True)
        if source.query is not None:
            _export(file, source, target, scratch)
        elif file.suffix in SQLITE:
            raise RecmillError(f"{file} is a database, so it needs a `query` (`--query`)")
        else:
            unpacker.copy_file(file, target)
    return others


def _export(file: Member, source: ResolvedSource, target: Path, scratch: Path) -> None:
    from pipeline.data.sources.database import export_query

    # Where it lies, if it can be, so that its write-ahead log counts.
    database = Path(tempfile.mkdtemp(dir=scratch), "unpacked") if file.is_packed else file.path
    if file.is_packed:
        Unpacker().copy_file(file, database)
    sqlite_source = source.model_copy(update={"location": format_sqlite_url(database)})
    export_query(sqlite_source, target.with_name(f"{target.name}.parquet"))


def _align_download_names(download: "Download", staging_directory: Path, directory: Path) -> None:
    """Give the staged file and its stored versions one name, since the remote one may be secret.

    The remote name is kept only if `params.yaml` refers to it, which shows that it is public.
    """
    settings_text = PARAMS.read_text(encoding="utf-8") if PARAMS.exists() else ""
    for export_suffix in ("", ".parquet"):
        staged_path = staging_directory / f"{download.path.name}{export_suffix}"
        remote_name = f"{download.remote_name}{export_suffix}"
        if not staged_path.exists():
            continue
        if str(directory / remote_name) in settings_text:
            staged_path.rename(staging_directory / remote_name)
            continue
        for path in list(directory.glob("*")):
            name, number = version(path.name)
            target = directory / staged_path.name
            if name == remote_name:
                target = target if path.name == name else earlier_name(target, int(number))
                if not target.exists():
                    path.rename(target)
