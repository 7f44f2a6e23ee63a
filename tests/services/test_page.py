"""The page in Chromium, against the real server, with real key presses and clicks."""

import shutil
from dataclasses import replace
from functools import cache
from secrets import token_hex
from urllib.parse import urlencode

import pytest
from playwright.sync_api import expect, sync_playwright

from pipeline import fit
from pipeline.recommender import Recommender
from tests.dag.project import Project
from tests.logs import shop_log
from tests.shop import HOSTILE, items

API_KEY = token_hex(16)
TITLES = {"i40": "Sabrina", "i41": "Sabrina", "i60": "E.T. the Extra-Terrestrial", "i2": "W" * 150}
STAR_WARS = "Star Wars (1977)"

expect.set_options(timeout=30_000)


@cache
def fit_model(kind="ease", version="1"):
    metadata = items()
    metadata["title"] = metadata["item"].map(TITLES).fillna(metadata["title"])
    contents = fit(shop_log(), kind, items=metadata, threads=1).contents
    label = {"name": "shop", "version": version}
    return Recommender(replace(contents, about=contents.about | label))


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("page"))
    (project / "params.yaml").write_text("name: shop\n")
    (project / "blocked.txt").touch()
    fit_model().save(project / "artifacts/champion")
    return project


@pytest.fixture(scope="module")
def base_url(project):
    project.env["RECMILL_API_KEY"] = API_KEY
    with project.serving("serve", "/readyz") as client:
        yield str(client.base_url)


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not installed")
    arguments = ["--disable-background-networking", "--disable-component-update", "--disable-quic"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=arguments)


@pytest.fixture
def page(browser, base_url):
    """The loaded page. It must raise no exception, break no CSP rule and contact no other host."""
    credentials = {"username": "", "password": API_KEY}
    with browser.new_page(base_url=base_url, http_credentials=credentials) as page:
        errors, messages, urls = [], [], []
        page.on("pageerror", lambda error: errors.append(error))
        page.on("console", lambda message: messages.append(message.text))
        page.on("request", lambda request: urls.append(request.url))
        open_page(page)
        yield page
        assert errors == []
        assert [text for text in messages if not text.startswith("Failed to load resource")] == []
        assert [url for url in urls if not url.startswith(base_url)] == []


def open_page(page, *parameters):
    page.goto("about:blank")
    page.goto(f"/#{urlencode(parameters)}")
    expect(page.locator("#source")).to_contain_text("From")


def pick_title(page, text):
    page.locator("#search").focus()
    page.keyboard.type(text)
    page.keyboard.press("Enter")


def look_up_user(page, user):
    page.get_by_label("Look up a user").focus()
    page.keyboard.press("ControlOrMeta+a")
    page.keyboard.type(user)
    page.keyboard.press("Enter")


def expect_suggestions(page, **request):
    expected_titles = [item.title for item in fit_model().recommend(**request)]
    expect(page.locator("#suggestions button")).to_have_text(expected_titles)


def hold_requests(page, path, **fields):
    """Return a list that receives the routes of requests whose body has `fields`. They wait."""
    routes = []

    def handle_route(route):
        if fields.items() <= route.request.post_data_json.items():
            routes.append(route)
        else:
            route.continue_()

    page.route(f"**{path}", handle_route)
    return routes


def wait_for_polls(page, count=1):
    for _ in range(count):
        page.wait_for_event("requestfinished", lambda request: request.url.endswith("/model"))


def test_page_starts_with_the_popular_items(page):
    expect(page.locator("#live")).to_contain_text("Live: shop version 1 · ease")
    expect(page.locator("#basis")).to_have_text("The most popular items.")


def test_page_accepts_the_api_key_in_its_url(browser, base_url):
    with browser.new_page() as page:
        page.goto(base_url.replace("//", f"//user:{API_KEY}@"))
        expect(page.locator("#suggestions li")).to_have_count(10)


def test_page_fits_a_phone_screen(page):
    page.set_viewport_size({"width": 320, "height": 640})
    open_page(page, ("pick", "i2"), ("user", "u" * 200), ("search", "w" * 100))
    expect(page.locator("#matches li")).to_have_count(1)
    assert page.evaluate("document.documentElement.scrollWidth") == 320


def test_search_accepts_typed_keys(page):
    page.keyboard.type("E.T.")
    expect(page.locator("#matches button")).to_have_text([TITLES["i60"]])


def test_tab_visits_the_controls_in_order(page):
    page.keyboard.type("star wars")
    expect(page.locator("#matches button")).to_have_count(1)
    for selector in ("#matches button", "#user", "#lookup button", "select", "#diversity"):
        page.keyboard.press("Tab")
        expect(page.locator(selector)).to_be_focused()


def test_arrow_keys_move_through_the_matches(page):
    page.keyboard.type("tools")
    expect(page.locator("#matches button")).to_have_count(6)
    for key in ("ArrowDown", "ArrowDown", "ArrowDown", "ArrowUp"):
        page.keyboard.press(key)
    expect(page.locator("#matches button").nth(1)).to_be_focused()


def test_search_is_debounced(page):
    texts = []
    page.route("**/search", lambda route: texts.append(route.request.post_data_json["text"]))
    page.clock.install(time=0)
    page.clock.pause_at(60)
    for key in "star wars":
        page.keyboard.type(key)
        page.clock.run_for(50)
    with page.expect_request("**/search"):
        page.clock.run_for(500)
    page.clock.resume()
    wait_for_polls(page)
    assert texts == ["star wars"]


def test_search_reports_no_match(page):
    pick_title(page, "zzzzqq")
    expect(page.locator("#search-status")).to_have_text("No match for “zzzzqq”")
    expect(page.locator("#search")).to_have_value("zzzzqq")


def test_search_failure_replaces_the_matches(page):
    page.keyboard.type("tools")
    expect(page.locator("#matches button")).to_have_count(6)
    page.route("**/search", lambda route: route.abort())
    page.keyboard.type("x")
    expect(page.locator("#search-error")).to_contain_text("the service did not respond")
    expect(page.locator("#matches button")).to_have_count(0)


def test_enter_picks_the_match_of_the_current_text(page):
    page.keyboard.type("tools")
    expect(page.locator("#matches button")).to_have_count(6)
    page.keyboard.press("ControlOrMeta+a")
    pick_title(page, "star wras")
    expect(page.locator("#picks button")).to_have_text([STAR_WARS])
    expect_suggestions(page, history=["i22"])


def test_enter_keeps_picks_in_order_when_a_search_is_slow(page):
    routes = hold_requests(page, "/search", text="star wars")
    pick_title(page, "star wars")
    pick_title(page, "amelie")
    wait_for_polls(page, 2)
    for route in routes:
        route.continue_()
    expect(page.locator("#picks button")).to_have_text([STAR_WARS, "Amélie"])


@pytest.mark.parametrize("selector", ["#matches button", "#suggestions button"])
def test_double_click_picks_once(page, selector):
    page.keyboard.type("star wars")
    expect(page.locator("#matches button")).to_have_count(1)
    button = page.locator(selector).first
    expected_title = button.text_content()
    button.hover(position={"x": 12, "y": 6})
    page.mouse.down()
    page.mouse.up()
    # The second click lands on whatever the first has moved under the pointer.
    expect(page.locator("#basis")).to_have_text("Based on 1 pick.")
    page.mouse.down(click_count=2)
    page.mouse.up(click_count=2)
    assert page.locator("#picks button").all_text_contents() == [expected_title]


def test_picking_a_match_returns_focus_to_the_search(page):
    page.keyboard.type("star wars")
    expect(page.locator("#matches button")).to_have_count(1)
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    expect_suggestions(page, history=["i22"])
    expect(page.locator("#search")).to_be_focused()


def test_picking_a_suggestion_keeps_focus_in_the_list(page):
    page.locator("#suggestions button").nth(2).focus()
    page.keyboard.press("Space")
    expect(page.locator("#basis")).to_have_text("Based on 1 pick.")
    expect(page.locator("#suggestions button").nth(2)).to_be_focused()


def test_removing_a_pick_moves_focus_to_the_next(page):
    open_page(page, ("pick", "i22"), ("pick", "i20"))
    page.get_by_role("button", name=f"Remove {STAR_WARS}").focus()
    page.keyboard.press("Enter")
    expect_suggestions(page, history=["i20"])
    expect(page.get_by_role("button", name="Remove Amélie")).to_be_focused()


def test_duplicate_titles_show_their_ids(page):
    page.keyboard.type("sabrina")
    expect(page.locator("#matches button")).to_have_count(2)
    labels = page.locator("#matches button").all_text_contents()
    assert sorted(labels) == ["Sabrina (id i40)", "Sabrina (id i41)"]


def test_markup_in_a_title_stays_text(page):
    pick_title(page, "biscuits")
    expect(page.locator("#suggestions small").first).to_have_text(f"Because of {HOSTILE}")
    expect(page.locator("#picks button")).to_have_text([HOSTILE])
    expect(page.locator("img, b")).to_have_count(0)


def test_markup_in_the_url_stays_text(page):
    open_page(page, *((name, HOSTILE) for name in ("pick", "user", "where.genre", "search")))
    expect(page.locator("#basis")).to_contain_text(f"does not know user {HOSTILE}")
    expect(page.locator("#search-status")).to_contain_text(HOSTILE)
    expect(page.get_by_label("Only genre")).to_have_value(HOSTILE)
    expect(page.locator("img, b")).to_have_count(0)


def test_invalid_url_parameters_are_ignored(page):
    names = ("diversity", "where.constructor", "where.price", "other")
    open_page(page, ("user", "u2"), *((name, "x") for name in names))
    expect_suggestions(page, user="u2")


def test_reload_keeps_the_state(page):
    pick_title(page, "star wars")
    look_up_user(page, "u1")
    page.get_by_label("Only genre").press("T")
    page.get_by_label("Variety").press("End")
    request = {"user": "u1", "history": ["i22"], "where": {"genre": "Tea"}, "diversity": 0.9}
    page.wait_for_url(lambda url: "pick=" in url and "diversity=" in url)
    page.reload()
    expect_suggestions(page, **request)
    expect(page.locator("#picks button")).to_have_text([STAR_WARS])
    values = [
        page.locator(selector).input_value() for selector in ("#user", "select", "#diversity")
    ]
    assert values == ["u1", "Tea", "0.9"]


def test_editing_the_url_updates_the_page(page):
    page.goto("/#user=u2")
    expect_suggestions(page, user="u2")


def test_basis_names_the_user_and_the_picks(page):
    pick_title(page, "star wars")
    look_up_user(page, "u2")
    expect(page.locator("#basis")).to_have_text("Based on user u2 (12 past items) and 1 pick.")


def test_basis_names_an_unknown_user(page):
    look_up_user(page, "nobody")
    expected = "The most popular items. The model does not know user nobody."
    expect(page.locator("#basis")).to_have_text(expected)


def test_history_says_how_much_of_it_is_shown(page):
    look_up_user(page, "u1")
    expect(page.locator("#history-caption")).to_contain_text("latest 5 of 12 past items")
    expected_titles = [entry.title for entry in fit_model().history("u1", 5)]
    expect(page.locator("#history li")).to_have_text(expected_titles)


@pytest.mark.parametrize("status", [None, 503], ids=["success", "failure"])
def test_late_response_does_not_overwrite_a_newer_one(page, status):
    routes = hold_requests(page, "/recommend", user="u1")
    look_up_user(page, "u1")
    look_up_user(page, "u4")
    expect_suggestions(page, user="u4")
    routes[0].fulfill(response=routes[0].fetch(), status=status)
    wait_for_polls(page)
    assert page.locator("#basis").text_content() == "Based on user u4 (12 past items)."
    assert page.locator("#problem").text_content() == ""


@pytest.mark.parametrize(
    ("response", "expected_error"),
    [
        ({"status": 503, "json": {"error": "overloaded"}}, "overloaded (HTTP 503)"),
        ({"status": 502, "body": "<h1>Bad Gateway</h1>"}, "unexpected response (HTTP 502)"),
    ],
)
def test_error_stays_beside_the_stale_list(page, response, expected_error):
    page.route("**/recommend", lambda route: route.fulfill(**response))
    look_up_user(page, "u2")
    expect(page.locator("#problem")).to_contain_text(expected_error)
    wait_for_polls(page, 2)
    assert expected_error in page.locator("#problem").text_content()
    expect(page.locator("#stale")).to_be_visible()
    expect(page.locator("#basis")).to_have_text("The most popular items.")


def test_page_recovers_after_an_outage(page):
    page.context.set_offline(True)
    look_up_user(page, "u4")
    expect(page.locator("#stale")).to_be_visible()
    page.context.set_offline(False)
    expect_suggestions(page, user="u4")
    expect(page.locator("#stale")).to_be_hidden()
    expect(page.locator("#problem")).to_be_empty()


def test_blocked_item_leaves_the_open_page(page, project):
    first, second = fit_model().recommend("u4").items[:2]
    open_page(page, ("user", "u4"), ("search", first.title))
    buttons = page.get_by_role("button", name=first.title, exact=True)
    expect(buttons).to_have_count(2)
    (project / "blocked.txt").write_text(first.id)
    expect(buttons).to_have_count(0)
    # The number of blocked items does not change here.
    (project / "blocked.txt").write_text(second.id)
    expect(buttons).to_have_count(2)
    (project / "blocked.txt").write_text("")
    expect_suggestions(page, user="u4")


def test_page_follows_a_new_champion(page, project):
    open_page(page, ("pick", "i22"))
    fit_model("als", "2").save(project / "artifacts/champion")
    expect(page.locator("#live")).to_contain_text("version 2 · als")
    expect(page.locator("#suggestions small").first).to_contain_text("Similar to")
    fit_model().save(project / "artifacts/champion")
    expect(page.locator("#live")).to_contain_text("version 1 · ease")
