import logging
import os
import shutil
from base64 import b64encode
from contextlib import chdir
from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from pipeline import RecmillError, params
from pipeline.data.sources import session
from pipeline.data.sources.environment import (
    ENVIRONMENT_FILE,
    move_source_urls,
    read_variables,
    write_variables,
)
from pipeline.data.sources.refresh import refresh
from pipeline.data.sources.settings import PASSWORD, Source
from pipeline.onboarding.scaffold import TEMPLATE
from tests.data.source_helpers import (
    accept_data,
    make_csv,
    read_items,
    read_stored_files,
    refresh_events,
)
from tests.logs import orders
from tests.onboarding.commands import init

pytestmark = pytest.mark.usefixtures("in_folder")

TOKEN = "s3cr3t"
TARGETS = [f"/{TOKEN}/a.csv", f"/{TOKEN}.csv", f"/a.{TOKEN}", f"/a.csv?token={TOKEN}"]
OK = (200, {}, make_csv("x"))


def add_user(url, user):
    return url.replace("://", f"://{user}@")


def format_basic_auth(user, password):
    return "Basic " + b64encode(f"{user}:{password}".encode()).decode()


def find_token(root):
    return [
        path.relative_to(root)
        for path in Path(root).rglob("*")
        if TOKEN in path.name or (path.is_file() and TOKEN.encode() in path.read_bytes())
    ]


@pytest.fixture
def two_sources(server, other_server):
    server.responses["/a.csv"] = other_server.responses["/a.csv"] = OK
    return {
        "events": Source(location=add_user(f"{server.url}/a.csv", "ann")),
        "items": Source(location=add_user(f"{other_server.url}/a.csv", "bob")),
    }


def test_init_stores_the_url_only_in_the_environment_file(server):
    target = f"/{TOKEN}/{TOKEN}.csv?key={TOKEN}"
    server.responses[target] = (200, {}, orders().to_csv(index=False).encode())
    url = add_user(server.url + target, TOKEN)
    output, project_settings = init(url, "--set", f"source.extra.location={url}#x")
    assert TOKEN not in output + str(os.environ)
    with chdir("shop"):
        refresh(project_settings.source)
        assert ENVIRONMENT_FILE.stat().st_mode & 0o777 == 0o600
    assert find_token("shop") == [ENVIRONMENT_FILE]
    assert set(server.requests) == {(target, format_basic_auth(TOKEN, ""))}


def test_init_recognizes_a_format_by_the_remote_file_name(server):
    rows = (f"{user}\t{item}\t4\t{88e7 + item:.0f}\n" for user in range(30) for item in range(20))
    server.responses["/u.data"] = (200, {}, "".join(rows).encode())
    assert "ml-100k" in init(f"{server.url}/u.data")[0]


@pytest.mark.parametrize("target", TARGETS)
def test_refresh_keeps_a_literal_url_out_of_names_and_logs(server, target, caplog):
    caplog.set_level(logging.DEBUG)
    server.responses[target] = OK
    refresh_events(add_user(server.url + target, TOKEN))
    assert read_items() == "x"
    assert find_token(".") == []
    assert TOKEN not in caplog.text


@pytest.mark.parametrize("target", TARGETS)
@pytest.mark.parametrize(
    "response",
    [
        (403, {}, b""),
        (200, {"Content-Type": "text/html"}, b"<html>"),
        (200, {"Content-Encoding": "gzip"}, b"\x1f\x8b"),
        (200, {"Content-Length": "99"}, b"a"),
        (200, {"Content-Disposition": f"attachment; filename={TOKEN}.zip"}, b"PK"),
        (302, {"Location": f"http://127.0.0.1:{TOKEN}/"}, b""),
    ],
)
def test_refresh_keeps_a_literal_url_out_of_errors(server, target, response):
    server.responses[target] = response
    with pytest.raises(RecmillError, match=r"source\.events") as error:
        refresh_events(add_user(server.url + target, TOKEN))
    assert TOKEN not in str(error.value)


@pytest.mark.parametrize(
    "value", [f"http://me:{TOKEN}/x@127.0.0.1/", f"/tmp/{TOKEN}", f"nosuch://{TOKEN}@127.0.0.1/x"]
)
def test_refresh_keeps_an_invalid_variable_out_of_errors(value, monkeypatch):
    monkeypatch.setenv("SHOP_URL", value)
    with pytest.raises(RecmillError, match=r"source\.events") as error:
        refresh_events("$SHOP_URL", query="SELECT 1")
    assert TOKEN not in str(error.value)


def test_refresh_names_a_missing_variable():
    with pytest.raises(RecmillError, match=r"\$SHOP_URL is not set.*\.recmill/environment"):
        refresh_events("$SHOP_URL")


def test_refresh_renames_files_stored_under_the_remote_name(server):
    Path("data/source/events").mkdir(parents=True)
    Path(f"data/source/events/{TOKEN}.earlier-1.csv").write_bytes(make_csv("a", time=1))
    Path(f"data/source/events/{TOKEN}.csv").write_bytes(make_csv("b", time=2))
    server.responses[f"/{TOKEN}.csv"] = (200, {}, make_csv("c", time=3))
    refresh_events(f"{server.url}/{TOKEN}.csv", mode="append")
    assert read_items() == "abc"
    assert find_token(".") == []


def test_refresh_keeps_a_remote_name_that_the_settings_refer_to(server):
    Path("params.yaml").write_text("data: {events: data/source/events/a.csv}")
    server.responses["/a.csv"] = OK
    refresh_events(f"{server.url}/a.csv")
    assert list(read_stored_files()) == ["data/source/events/a.csv"]


def test_refresh_appends_downloads_of_different_names(server):
    for name in "ab":
        headers = {"Content-Disposition": f"attachment; filename={name}.csv"}
        server.responses["/export"] = (200, headers, make_csv(name + "x"))
        refresh_events(f"{server.url}/export", mode="append")
        accept_data()
    assert read_items() == "abx"


def test_set_option_keeps_a_url_out_of_params():
    shutil.copyfile(TEMPLATE / "params.yaml", "params.yaml")
    params.checked([f"source={{events: {{location: 'http://127.0.0.1/{TOKEN}.csv'}}}}"])
    assert find_token(".") == [ENVIRONMENT_FILE]


def test_move_source_urls_preserves_the_rest_and_is_idempotent():
    url = f"http://127.0.0.1/{TOKEN}.zip"
    write_variables(Path(), {"RECMILL_SOURCE_EVENTS_URL": "taken"})
    entries = f"  events:\n    location: {url}\n  items:\n    location: {url}\n"
    text = f"# Sources\nsource:\n{entries}  users:\n    location: sqlite:///a.db\n"
    document = params.loaded(text)
    assert move_source_urls(document) == ["RECMILL_SOURCE_EVENTS_URL_2"]
    assert move_source_urls(document) == []
    assert params.dumped(document) == text.replace(url, "$RECMILL_SOURCE_EVENTS_URL_2")
    assert read_variables()["RECMILL_SOURCE_EVENTS_URL"] == "taken"
    assert read_variables()["RECMILL_SOURCE_EVENTS_URL_2"] == url


@settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.text("a \"'\\$#%={}né"))
def test_write_variables_round_trips(value):
    write_variables(Path(), {"VALUE": value})
    assert read_variables()["VALUE"] == value


def test_default_password_serves_the_sources_of_one_account(server, two_sources, monkeypatch):
    monkeypatch.setenv(PASSWORD, "p")
    server.responses["/b.csv"] = OK
    two_sources["items"] = Source(location=add_user(f"{server.url}/b.csv", "ann"))
    refresh(two_sources)
    assert [auth for _, auth in server.requests] == [format_basic_auth("ann", "p")] * 2


def test_default_password_is_refused_for_two_accounts(
    server, other_server, two_sources, monkeypatch
):
    monkeypatch.setenv(PASSWORD, "p")
    with pytest.raises(RecmillError, match=r"ambiguous.*RECMILL_SOURCE_ITEMS_PASSWORD"):
        refresh(two_sources)
    assert server.requests == other_server.requests == []


@pytest.mark.parametrize("variable", [PASSWORD, "RECMILL_SOURCE_EVENTS_PASSWORD"])
def test_source_password_goes_only_to_its_source(server, other_server, two_sources, variable):
    write_variables(Path(), {variable: "p", "RECMILL_SOURCE_ITEMS_PASSWORD": "q"})
    refresh(two_sources)
    assert server.requests == [("/a.csv", format_basic_auth("ann", "p"))]
    assert other_server.requests == [("/a.csv", format_basic_auth("bob", "q"))]


@pytest.mark.parametrize(
    ("status", "header", "template"), [(302, "Location", "{}"), (200, "Link", "<{}>; rel=next")]
)
def test_password_is_not_sent_to_another_origin(
    server, other_server, monkeypatch, status, header, template
):
    monkeypatch.setenv(PASSWORD, "p")
    body = make_csv("x")
    server.responses["/1"] = (status, {header: template.format(f"{other_server.url}/2")}, body)
    other_server.responses["/2"] = (status, {header: template.format(f"{server.url}/3")}, body)
    server.responses["/3"] = OK
    refresh_events(add_user(f"{server.url}/1", "ann"))
    assert other_server.requests == [("/2", None)]
    assert [auth for _, auth in server.requests] == [format_basic_auth("ann", "p")] * 2


@pytest.mark.parametrize(("user", "target"), [("ann@", "/a.csv"), ("", "/a.csv?api_key=1")])
def test_credentials_are_not_sent_over_http_to_a_remote_host(server, monkeypatch, user, target):
    monkeypatch.setattr(session, "is_loopback", lambda host: False)
    with pytest.raises(RecmillError, match="clear text"):
        refresh_events(server.url.replace("://", f"://{user}") + target)
    assert server.requests == []


def test_public_url_is_downloaded_over_http_from_a_remote_host(server, monkeypatch):
    monkeypatch.setattr(session, "is_loopback", lambda host: False)
    monkeypatch.setenv(PASSWORD, "p")
    server.responses["/a.csv?page_token=2"] = OK
    refresh_events(f"{server.url}/a.csv?page_token=2")
    assert server.requests == [("/a.csv?page_token=2", None)]


def test_loopback_credentials_bypass_a_proxy(server, other_server, two_sources, monkeypatch):
    monkeypatch.setenv("http_proxy", other_server.url)
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    refresh({"events": two_sources["events"]})
    assert (len(server.requests), other_server.requests) == (1, [])
