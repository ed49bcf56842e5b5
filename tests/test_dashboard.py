"""The dashboard in Chromium. No test may leave an error in the console or reach another host."""

import json
import re

import pytest
from selenium.webdriver.common.keys import Keys

from browser import Browser
from harness import ROOT, Deltad, Principal, wait_until
from jobs import await_job, result_of, submit
from tables import SCHEMA, add, commit, create, creation, ok, refused, version_of, write_log
from vacuuming import Folder, Table, removed

MARKUP = "<img src=x onerror=\"document.title='ran'\"><b id=injected>&amp;</b>"
ROOT_USER, VIEWER = Principal("root"), Principal("viewer", "read:*")


@pytest.fixture(scope="module")
def chromium(tmp_path_factory):
    browser = Browser(tmp_path_factory.mktemp("chromium"))
    yield browser
    browser.close()


@pytest.fixture
def page(chromium, make_deltad):
    """A test sets `expected` to a pattern of the failed requests that it brings about."""
    chromium.leave()
    chromium.emulate()
    chromium.errors(), chromium.hosts()
    chromium.expected = None
    yield chromium
    own = chromium.script("return location.host")
    chromium.leave()
    excused = chromium.expected and f"Failed to load resource: .*({chromium.expected})"
    assert [e for e in chromium.errors() if not (excused and re.search(excused, e))] == []
    assert chromium.hosts() == {own}


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    return Folder(tmp_path_factory.mktemp("lake"))


@pytest.fixture(scope="module")
def lake(build_dir, tmp_path_factory, store):
    """A daemon that tests share, each with tables of its own."""
    deltad = Deltad(build_dir, tmp_path_factory.mktemp("deltad"), [store.storage]).start()
    yield deltad
    deltad.close()


def tile(page, label):
    page.see(label, ".tiles dt")
    return page.texts(".tiles dd:not(.note)")[page.texts(".tiles dt").index(label)]


def test_a_browser_gets_the_page_and_others_the_index(lake):
    assert ok(lake.get("/"))["service"] == "deltad"
    response = lake.get("/", headers={"Accept": "text/html,*/*;q=0.8"})
    assert response.text == (ROOT / "daemon/web/index.html").read_text()
    assert response.headers["Vary"] == "Accept"
    policy = response.headers["Content-Security-Policy"]
    assert "default-src 'none'" in policy and "frame-ancestors 'none'" in policy
    assert "unsafe" not in policy


def test_every_file_is_compiled_in_and_no_other_is_served(lake):
    for path in (ROOT / "daemon/web").iterdir():
        if path.name != "meson.build":
            assert lake.get(f"/ui/{path.name}").content == path.read_bytes(), path.name
    for name in ("meson.build", "..%2Fembed.py", "app"):
        refused(lake.get(f"/ui/{name}"), 404, "NOT_FOUND")


def test_an_empty_daemon_says_what_to_do_and_then_shows_commits_live(page, deltad):
    for address, text in (
        ("tables", "deltactl create"),
        ("jobs", "No jobs"),
        ("x", "no such page"),
    ):
        page.open(deltad, address)
        page.see(text)
    page.open(deltad)
    page.see("Nothing needs attention")
    page.see("No commits in this time")
    assert page.texts("path.line") == []

    create(deltad)
    for name in "abc":
        version_of(commit(deltad, add(name)))
    commits = ok(deltad.get("/v1/overview"))["totals"]["commits"]
    wait_until(lambda: tile(page, "Commits") == str(commits))
    page.find("[aria-label='Commit latency'] path.line")
    page.find(".plot").send_keys(Keys.ARROW_LEFT)
    assert re.match(r"\d\d:\d\d:\d\d", page.texts("figcaption")[0])
    page.click("24 hours")
    page.see("24 hours", ".segments [aria-current]")


def test_a_lost_daemon_is_reported_and_found_again(page, deltad):
    page.expected = "ERR_|503"
    page.open(deltad)
    page.see("Nothing needs attention")
    deltad.stop()
    page.see("deltad does not answer. This is how things stood", "[role=alert]")
    assert tile(page, "Tables") == "0"
    deltad.start()
    wait_until(lambda: page.texts("[role=alert]") == [])
    page.see("Overview", "h1")


def test_what_does_not_exist_is_named(page, lake):
    page.expected = "404"
    create(lake, "young")
    for address, text in (
        ("tables/absent", "main.default.absent"),
        ("jobs/absent", "Not found"),
        ("tables/young/history?version=7", "This version cannot be read"),
    ):
        page.open(lake, address)
        page.see(text, "[role=alert]")


def test_signing_in_and_out(page, make_deltad):
    page.expected = "401|403"
    deltad = make_deltad(principals=[ROOT_USER, VIEWER])
    create(deltad, "orders")
    page.open(deltad, "tables/orders")
    page.see("Sign in", "h1")
    page.press("wrong-€", Keys.ENTER)
    page.see("does not know that token", "[role=alert]")
    page.press(VIEWER.secret, Keys.ENTER)
    page.see("main.default.orders", "h1")

    page.driver.refresh()
    page.see("viewer", "#account")
    assert VIEWER.secret not in page.driver.current_url + page.driver.page_source
    assert page.script("return [localStorage.length, document.cookie]") == [0, ""]
    page.click("Checkpoint")
    page.click("Start")
    page.see("viewer", "dialog [role=alert]")
    assert ok(deltad.get("/v1/jobs"))["jobs"] == []

    page.press(Keys.ESCAPE)
    page.click("Sign out")
    page.see("Sign in", "h1")
    page.driver.refresh()
    page.see("Sign in", "h1")
    assert page.texts("[role=alert]") == []


def test_users_text_stays_text(page, lake, store):
    page.expected = "400"
    nested = {"type": "struct", "fields": [SCHEMA["fields"][0] | {"name": f"inner{MARKUP}"}]}
    column = {
        "name": MARKUP,
        "type": nested,
        "nullable": True,
        "metadata": {"comment": f"c{MARKUP}"},
    }
    schema = json.dumps({"type": "struct", "fields": [column]})
    info = {"operation": f"o{MARKUP}", "userName": f"u{MARKUP}", "engineInfo": {"odd": MARKUP}}
    first = creation(
        schemaString=schema, description=f"d{MARKUP}", configuration={"k": f"v{MARKUP}"}
    )
    write_log(store.path / "<i>marked", first, [{"commitInfo": info}, add("<u>file", stats="{")])
    ok(lake.post("/v1/tables", {"name": "marked", "location": f"{store.path}/<i>marked"}), 201)
    hold = {"name": f"h{MARKUP}", "reason": f"r{MARKUP}", "seconds": 600}
    ok(lake.post("/v1/tables/marked/holds", hold), 201)
    check = await_job(lake, ok(submit(lake, "check", "marked"), 202))

    for address, texts in {
        "tables?q=marked": ["<i>marked"],
        "tables/marked/schema": [prefix + MARKUP for prefix in ("inner", "c", "d", "v")],
        "tables/marked/history": [f"o{MARKUP}", f"u{MARKUP}"],
        "tables/marked/files": ["<u>file"],
        "tables/marked/maintenance": [f"h{MARKUP}", f"r{MARKUP}"],
        f"jobs/{check['id']}": ["<u>file"],
        "tables/<i>name": ["<i>name"],
        "tables?q=<i>query": ["<i>query"],
    }.items():
        page.open(lake, address)
        for text in texts:
            page.see(text)
        assert page.texts("main :is(img, i, u, #injected)") == []


def test_history_travels_to_a_version_and_a_time(page, lake):
    create(lake, "travel")
    version_of(commit(lake, add("first"), table="travel"))
    column = {"name": "added_later", "type": "string"}
    version_of(lake.post("/v1/tables/travel/alter", {"add_columns": [column]}))
    version_of(commit(lake, add("second"), table="travel"))
    page.open(lake, "tables/travel/history")
    page.click("1", "tbody")
    page.see("This is version 1")
    assert tile(page, "Files") == "1"
    page.click("Files")
    page.see("first", "tbody")
    assert len(page.texts("tbody tr")) == 1
    page.click("Schema")
    page.see("day", "tbody")
    assert "added_later" not in page.texts("tbody")[0]
    page.click("Back to the newest")
    page.see("added_later", "tbody")

    page.click("History")
    page.fill("version", "2" + Keys.ENTER)
    page.see("This is version 2")
    page.see("WRITE", "tbody")
    newest = page.texts("tbody td")[1].replace(" ", "T")
    page.script("arguments[0].value = arguments[1]", page.find("[name=time]"), newest)
    page.find("[name=time] + button").click()
    page.see("This is version 3")


def test_health_gives_its_reasons_and_the_sizes_of_files(page, lake):
    create(lake, "crumbs")
    version_of(commit(lake, *(add(f"f{i}", 1000) for i in range(300)), table="crumbs"))
    health = ok(lake.get("/v1/tables/crumbs/health"))
    assert health["findings"]
    page.open(lake, "tables/crumbs")
    for finding in health["findings"]:
        page.see(finding["message"][1:], ".findings")
    assert len(page.texts(".histogram li")) == len(health["file_sizes"])
    assert len(page.texts(".histogram .bar")) == 1
    page.see("300 files", ".histogram")
    page.click("OPTIMIZE", ".findings")
    page.see("Joins small files", "dialog")


def test_vacuum_deletes_only_after_a_dry_run_of_the_same_options(page, lake, store):
    table = Table(lake, store, "swept")
    table.put("kept", "old", "recent")
    table.create(add("kept"), add("old"), add("recent"))
    table.log(removed("old", 30), days=30)
    table.log(removed("recent", 2), days=2)
    page.open(lake, f"tables/{table.register()}")
    page.click("VACUUM")
    page.see("Delete 1 file", "dialog button")
    assert page.texts("dialog .listing li") == ["old"]

    page.expected = "400"
    page.fill("hours", "1")
    assert page.texts("dialog .danger") == []
    page.press(Keys.ENTER)
    page.see("force", "dialog [role=alert]")
    page.find("[name=force]").click()
    page.click("Dry run")
    page.see("may lose its files", "dialog")
    assert page.texts("dialog .listing li") == ["old", "recent"]
    assert table.files() == {"kept", "old", "recent"}

    page.click("Delete 2 files")
    page.see("Deleted 2 files")
    assert table.files() == {"kept"}


def test_holds_and_pins_are_placed_and_removed(page, lake):
    create(lake, "held")
    page.open(lake, "tables/held/maintenance")
    for kind, opener in (("hold", "Place a hold"), ("pin", "Pin a version")):
        page.click(opener)
        page.fill("name", "a&b c" + Keys.ENTER)
        page.see("a&b c", f"[aria-label={kind.title()}s]")
        route = f"/v1/tables/held/{kind}s"
        assert [each["name"] for each in ok(lake.get(route))[f"{kind}s"]] == ["a&b c"]
        page.click("Remove")
        page.click("Remove", "dialog")
        page.see("None.", f"[aria-label={kind.title()}s]")
        assert ok(lake.get(route))[f"{kind}s"] == []


def test_a_waiting_job_is_cancelled_and_another_is_followed_to_its_end(page, make_deltad):
    page.expected = "401"
    deltad = make_deltad(principals=[ROOT_USER, Principal("etl", "write:*")])
    create(deltad)
    ok(deltad.post("/v1/tables/t/holds", {"name": "h", "seconds": 600}, principal="etl"), 201)
    doomed = ok(submit(deltad, "optimize"), 202)
    page.open(deltad, "jobs")
    page.fill("token", ROOT_USER.secret + Keys.ENTER)
    page.click("Cancel")
    page.click("Cancel the job")
    page.see("Cancelled", "tbody")
    assert await_job(deltad, doomed)["state"] == "cancelled"

    page.open(deltad, "tables/t")
    page.click("Checkpoint")
    page.click("Start")
    page.see("Queued", "h1")
    ok(deltad.delete("/v1/tables/t/holds?hold=h"))
    page.see("Wrote version 0")
    assert not result_of(deltad, "checkpoint")["written"]


def test_the_keyboard_alone_is_enough(page, lake):
    for name in ("keys.one", "keys.two"):
        create(lake, name)
    page.open(lake)
    page.see("Overview", "h1")
    page.press("gj")
    page.see("Jobs", "h1")
    page.press("?")
    page.see("Find a table", "dialog")
    page.press(Keys.ESCAPE)
    wait_until(lambda: page.texts("dialog") == [])
    page.press("/")
    page.see("main.keys.one")
    page.press("main.keys", Keys.ARROW_DOWN, Keys.ENTER)
    page.see("main.keys.two", "h1")

    page.press(Keys.TAB)
    version_of(commit(lake, add("a"), table="keys.two"))
    wait_until(lambda: tile(page, "Version") == "1")
    assert page.texts(":focus") == ["OPTIMIZE"]
    page.press(Keys.ENTER)
    page.see("Z-order by", "dialog")
    page.press(Keys.ESCAPE)
    wait_until(lambda: page.texts(":focus") == ["OPTIMIZE"])


def test_the_theme_follows_the_system_until_one_is_chosen(page, lake):
    def is_dark():
        colour = page.script("return getComputedStyle(document.documentElement).backgroundColor")
        return int(re.search(r"\d+", colour)[0]) < 128

    page.open(lake)
    assert not is_dark()
    page.emulate(scheme="dark")
    wait_until(is_dark)
    page.click("Light")
    page.driver.refresh()
    assert not is_dark()


def test_no_page_is_wider_than_a_phone(page, lake):
    name = "a_long_name_" * 8
    create(lake, name)
    result_of(lake, "checkpoint", name)
    page.emulate(width=360)
    tabs = [f"tables/{name}/{tab}" for tab in ("health", "schema", "history", "maintenance")]
    for address in ("", "tables", "jobs", *tabs):
        page.open(lake, address)
        page.find(".card")
        overflow = (
            "const root = document.documentElement; return root.scrollWidth - root.clientWidth"
        )
        assert page.script(overflow) <= 0, address


@pytest.mark.optimised
def test_5000_tables_are_searched_and_scrolled_with_few_rows_in_the_page(
    page, make_deltad, tmp_path
):
    store = Folder(tmp_path / "lake")
    for number in range(5000):
        write_log(store.path / f"t{number:04}", creation())
    deltad = make_deltad([store.storage])
    found = deltad.post("/v1/discover", {"location": str(store.path)}, timeout=240)
    assert json.loads(found.text.splitlines()[-1])["registered"] == 5000

    page.open(deltad, "tables")
    page.see("5,000 tables")
    for scrolled, name in ((0, "t0000"), (0.5, "t2502"), (1, "t4999")):
        scroll = "arguments[0].scrollTop = arguments[0].scrollHeight * arguments[1]"
        page.script(scroll, page.find(".rows"), scrolled)
        page.see(name, "a.row")
        assert len(page.texts("main *")) < 400
    page.press("T432")
    page.see("10 of 5,000 tables")
    page.press(Keys.PAGE_DOWN, Keys.ENTER)
    page.see("t4329", "h1")
    page.driver.back()
    page.see("10 of 5,000 tables")


def test_the_audit_trail_is_for_admins(page, make_deltad):
    page.expected = "401|403"
    deltad = make_deltad(principals=[ROOT_USER, VIEWER])
    for name in ("orders", "returns"):
        create(deltad, name)
    ok(deltad.post("/v1/tables/orders/holds", {"name": MARKUP, "seconds": 60}), 201)
    page.open(deltad, "audit")
    page.fill("token", VIEWER.secret + Keys.ENTER)
    page.see("Not allowed", "[role=alert]")
    page.click("Sign out")
    page.fill("token", ROOT_USER.secret + Keys.ENTER)
    page.see("main.default.returns", "tbody")
    page.fill("table", "orders" + Keys.ENTER)
    wait_until(lambda: set(page.texts("tbody a")) == {"main.default.orders"})
    page.see(MARKUP, "tbody")


def test_what_needs_attention_leads_to_its_table(page, deltad):
    write_log(create(deltad).removeprefix("file://"), [add("around")], first=1)
    version_of(commit(deltad, add("through")))
    attention = wait_until(lambda: ok(deltad.get("/v1/overview"))["attention"])
    page.open(deltad)
    page.see("to look at", "h1")
    page.see(attention[0]["message"][1:], "[aria-label='Needs attention']")
    page.click("main.default.t", ".findings")
    page.see("main.default.t", "h1")
