import errno
import os
import subprocess
import sys
import threading
from itertools import count
from pathlib import Path

import pytest
from ruamel.yaml import YAML

from benchmarks.scratch import ROOT
from pipeline import RecmillError, locks
from pipeline.data.sources.credentials import resolve_sources
from pipeline.data.sources.environment import ENVIRONMENT_FILE
from pipeline.onboarding.scaffold import write_template
from pipeline.params import checked
from pipeline.project import FORMAT_FILE, FORMAT_VERSION, read_format_version
from pipeline.upgrading.migrations import MIGRATIONS
from pipeline.upgrading.project_files import ProjectFiles
from pipeline.upgrading.runner import upgrade_project

pytestmark = pytest.mark.usefixtures("old_project")


def read_files():
    """Return each file's bytes, and None for each directory but the one that has the locks."""
    paths = [*Path().iterdir(), *Path().glob(".recmill/*")]
    paths = [path for path in paths if path.name not in (".recmill", "locks")]
    return {str(path): path.read_bytes() if path.is_file() else None for path in paths}


def restore_files(files):
    for name in read_files().keys() - files.keys():
        Path(name).unlink()
    for name, content in files.items():
        Path(name).write_bytes(content)


def replace_text(name, old_text, new_text):
    text = Path(name).read_text()
    assert old_text in text
    Path(name).write_text(text.replace(old_text, new_text))


def load_yaml(path):
    return YAML(typ="safe").load(Path(path))


def run_module(*arguments):
    return subprocess.run([sys.executable, "-m", *arguments], capture_output=True, text=True)


def test_migrations_cover_every_format_version():
    assert list(MIGRATIONS) == list(range(2, FORMAT_VERSION + 1))


def test_repository_has_the_current_format(monkeypatch):
    monkeypatch.chdir(ROOT)
    assert read_format_version() == FORMAT_VERSION


def test_new_project_has_the_current_format(tmp_path, monkeypatch):
    write_template(tmp_path / "new")
    monkeypatch.chdir(tmp_path / "new")
    assert read_format_version() == FORMAT_VERSION


def test_upgrade_makes_released_templates_equal_current_templates():
    upgrade_project(print)
    for name in ("dvc.yaml", "bentofile.yaml", "params.yaml"):
        assert load_yaml(name) == load_yaml(ROOT / name)
    for name in (".gitignore", ".dvcignore"):
        assert set(Path(name).read_text().split()) == set((ROOT / name).read_text().split())


def test_upgrade_is_idempotent():
    upgrade_project(print)
    expected = read_files()
    assert not upgrade_project(pytest.fail)
    FORMAT_FILE.unlink()
    upgrade_project(print)
    assert read_files() == expected


def test_upgrade_keeps_user_edits():
    edits = [
        ("dvc.yaml", "stages:\n", "stages:\n  # Ours.\n  notify:\n      cmd:   ./notify.sh\n\n"),
        ("dvc.yaml", "python -m pipeline.stages package", "nice python -m pipeline.stages package"),
        ("bentofile.yaml", "    - uvloop>=0.21\n", "    - uvloop>=0.21\n    - redis   # ours\n"),
        ("bentofile.yaml", "docker:\n", "docker:\n  base_image: 'example/python:3.15'\n"),
        ("params.yaml", "  seed: 0\n  threads", "  seed:    7  # ours\n  threads"),
        (".gitignore", "/dist\n", "/dist\n*.swp\n"),
    ]
    for edit in edits:
        replace_text(*edit)
    upgrade_project(print)
    for name, _, new_text in edits:
        assert new_text in Path(name).read_text()
    assert "[stages.package, rules]" in Path("dvc.yaml").read_text()


def test_upgrade_does_not_restore_a_removed_stage_or_file():
    text = Path("dvc.yaml").read_text()
    Path("dvc.yaml").write_text(text[: text.index("  package:")])
    Path("bentofile.yaml").unlink()
    upgrade_project(print)
    assert "package" not in load_yaml("dvc.yaml")["stages"]
    assert not Path("bentofile.yaml").exists()


def test_upgrade_moves_source_urls_out_of_params():
    url = 'https://example.invalid/secret-token/a"b\\c.csv?x=$y'
    sources = f"source:\n  events:\n    location: {url}  # ours\n  items: {{location: items.csv}}"
    replace_text("params.yaml", "source: sample", sources)
    expected = Path("params.yaml").read_text().replace(url, '"$RECMILL_SOURCE_EVENTS_URL"')
    upgrade_project((messages := []).append)
    assert Path("params.yaml").read_text() == expected
    assert resolve_sources(checked().source)["events"].location == url
    assert ENVIRONMENT_FILE.stat().st_mode & 0o777 == 0o600
    assert "RECMILL_SOURCE_EVENTS_URL" in messages[0]
    assert "secret-token" not in messages[0]


def test_upgrade_keeps_a_symbolic_link_and_the_file_mode():
    Path("dvc.yaml").rename("shared.yaml").chmod(0o640)
    Path("dvc.yaml").symlink_to("shared.yaml")
    upgrade_project(print)
    assert "rules" in Path("shared.yaml").read_text()
    assert Path("shared.yaml").stat().st_mode & 0o777 == 0o640


@pytest.mark.parametrize(
    ("name", "old_text", "new_text", "message"),
    [
        ("dvc.yaml", "[stages.package]", "[stages.package", r"dvc.yaml is not valid YAML: line \d"),
        ("dvc.yaml", "[stages.package]", "stages.package", "dvc.yaml: stages.package.* a list"),
        ("params.yaml", "task: rank", "task: rank\ntask: rate", "params.yaml .* duplicate key"),
        ("bentofile.yaml", "docker:\n", "docker:\n  distro: alpine\n", "docker.distro is alpine"),
        ("bentofile.yaml", "docker:\n", "docker:\n  python_version: '3.11'\n", "version is 3.11"),
    ],
)
def test_upgrade_changes_nothing_on_a_conflict_or_invalid_yaml(name, old_text, new_text, message):
    replace_text(name, old_text, new_text)
    expected = read_files()
    with pytest.raises(RecmillError, match=message) as raised:
        upgrade_project(print)
    assert "\n" not in str(raised.value)
    assert read_files() == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [(f"{FORMAT_VERSION + 1}\n", "install a newer recmill"), ("", "must hold a format version")],
)
def test_upgrade_refuses_an_unsupported_format(text, message):
    FORMAT_FILE.write_text(text)
    with pytest.raises(RecmillError, match=message):
        upgrade_project(print)


@pytest.mark.parametrize("function_name", ["fsync", "replace"])
def test_upgrade_completes_after_a_failure_of_any_write(function_name, monkeypatch):
    replace_text("params.yaml", "source: sample", "source: {a: {location: 'https://a.invalid/'}}")
    old_files = read_files()
    upgrade_project(print)
    expected = read_files()
    function = getattr(os, function_name)
    for failing_index in count():
        restore_files(old_files)

        def fail_once(*arguments, indices=count(), failing_index=failing_index):  # noqa: B008
            if next(indices) == failing_index:
                raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))
            return function(*arguments)

        with monkeypatch.context() as patch:
            patch.setattr(os, function_name, fail_once)
            try:
                upgrade_project(print)
                break
            except RecmillError:
                assert function_name == "replace" or read_files() == old_files
        assert upgrade_project(print)
        assert read_files() == expected
    assert failing_index >= 5


def test_upgrade_after_kill_9_keeps_an_edit_made_since():
    program = """
import os
from pipeline.upgrading.runner import upgrade_project
replace = os.replace
os.replace = lambda *paths: (replace(*paths), os.kill(os.getpid(), 9))
upgrade_project(print)
"""
    assert subprocess.run([sys.executable, "-c", program]).returncode == -9
    assert None in read_files().values()
    replace_text("dvc.yaml", "stages:\n", "stages:  # edited\n")
    assert upgrade_project(print)
    assert "stages:  # edited\n" in Path("dvc.yaml").read_text()
    assert load_yaml("dvc.yaml") == load_yaml(ROOT / "dvc.yaml")
    assert None not in read_files().values()


def test_upgrade_waits_for_the_run_lock():
    is_waiting, old_files = threading.Event(), read_files()
    thread = threading.Thread(target=upgrade_project, args=[lambda _: is_waiting.set()])
    with locks.whole_run(pytest.fail):
        thread.start()
        assert is_waiting.wait(60)
        assert read_files() == old_files
    thread.join()
    assert read_format_version() == FORMAT_VERSION


@pytest.mark.parametrize(
    ("text", "expected"),
    [(b"a", b"a\n/b\n"), (b"a\r\n", b"a\r\n/b\r\n"), (b"/b\n\xff\n", b"/b\n\xff\n")],
)
def test_add_line_keeps_the_existing_bytes(text, expected):
    Path(".gitignore").write_bytes(text)
    files = ProjectFiles()
    files.add_line(".gitignore", "/b")
    files.commit()
    assert Path(".gitignore").read_bytes() == expected


def test_upgrade_command_lists_the_changes():
    result = run_module("pipeline.cli.main", "upgrade")
    assert result.returncode == 0
    assert "bentofile.yaml: set docker.base_image" in result.stdout


def test_stage_of_an_old_project_asks_for_an_upgrade():
    result = run_module("pipeline.stages", "code")
    assert result.returncode == 3
    assert "run `recmill upgrade`" in result.stderr


def test_run_upgrades_before_it_checks_the_settings():
    result = run_module("pipeline.cli.main", "run", "--set", "task=invalid")
    assert "dvc.yaml: added rules" in result.stdout
    assert read_format_version() == FORMAT_VERSION


@pytest.mark.slow
def test_schedule_upgrades_and_keeps_the_report_out_of_the_unit():
    result = run_module("pipeline.cli.main", "schedule", "--cron", "0 3 * * *", "--systemd")
    assert result.stdout.startswith("# Save as")
    assert "dvc.yaml: added rules" in result.stderr
