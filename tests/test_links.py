"""The signed URLs of Delta Sharing: what they send, what they open, and when they end."""

import hashlib
import http.client
import random
import re
import time
from pathlib import Path
from urllib.parse import parse_qs, quote, urlsplit

import pytest
import requests

from harness import Principal, Storage, wait_until
from tables import add, commit, create, creation, lines, ok, version_of, write_log

ROOT = Principal("root")
READER = Principal("reader", "read:main.default.t")
MIB = 1 << 20
CONTENT = random.Random(1).randbytes(1000)
# Three pieces, the last one short.
LARGE = random.Random(2).randbytes(9 * MIB + 5)


class Site:
    """A deltad with the table t, in a bucket or else a folder."""

    def __init__(self, make_deltad, tmp_path, bucket=None, principals=(ROOT, READER), **options):
        self.bucket = bucket
        self.folder = tmp_path / "lake"
        self.deltad = make_deltad([bucket or Storage.folder(self.folder)], principals, **options)
        self.root = self.deltad.storages[0].url
        create(self.deltad, location=f"{self.root}/t")

    def put(self, key, content):
        if self.bucket:
            self.bucket.put(key, content)
        else:
            (self.folder / key).parent.mkdir(parents=True, exist_ok=True)
            (self.folder / key).write_bytes(content)

    def query(self, table="t", **options):
        path = f"/delta-sharing/shares/main/schemas/default/tables/{table}/query"
        return self.deltad.post(path, {}, **options)

    def links(self, table="t", **options):
        response = self.query(table, **options)
        assert response.status_code == 200, response.text
        return [line["file"]["url"] for line in lines(response.content) if "file" in line]

    def share(self, content=CONTENT, name="a.parquet", **options):
        """The link to the table's first file."""
        self.put(f"t/{name}", content)
        version_of(commit(self.deltad, add(quote(name), len(content))))
        (link,) = self.links(**options)
        return link

    def point_at(self, path):
        """Makes the table `pointer` in the folder, whose log names `path`."""
        write_log(self.folder / "pointer", [*creation(), add(path)])
        request = {"name": "pointer", "location": f"{self.root}/pointer"}
        ok(self.deltad.post("/v1/tables", request), 201)


@pytest.fixture
def make_site(make_deltad, tmp_path):
    return lambda *arguments, **options: Site(make_deltad, tmp_path, *arguments, **options)


@pytest.fixture
def site(make_site):
    return make_site()


@pytest.fixture(params=["folder", "garage", "minio"])
def any_site(request, make_site):
    is_folder = request.param == "folder"
    return make_site(None if is_folder else request.getfixturevalue(request.param).new_bucket())


@pytest.fixture
def proxied(make_site, make_proxy, minio):
    """A site whose bucket is behind `proxy`."""
    bucket = minio.new_bucket()
    proxy = make_proxy(bucket)
    site = make_site(bucket.via(proxy.endpoint))
    site.bucket, site.proxy = bucket, proxy
    return site


def get(link, range=None, **headers):
    return requests.get(link, headers=headers | ({"Range": range} if range else {}), timeout=60)


def assert_refused(response, naming, status=403, code="PERMISSION_DENIED"):
    assert (response.status_code, response.json()["errorCode"]) == (status, code), response.text
    assert naming in response.json()["message"]


def begin(link):
    """A connection that has asked for the link, and has read nothing."""
    url = urlsplit(link)
    connection = http.client.HTTPConnection(url.netloc, timeout=60)
    connection.request("GET", f"{url.path}?{url.query}")
    return connection


def test_a_file_and_its_ranges(any_site):
    link = any_site.share(LARGE, "day=a b%20é+?#&/a.parquet")
    size = len(LARGE)

    whole = get(link)
    assert whole.status_code == 200 and whole.content == LARGE
    assert whole.headers["Content-Type"] == "application/octet-stream"
    assert whole.headers["X-Content-Type-Options"] == "nosniff"
    head = requests.head(link, timeout=60)
    assert (head.status_code, head.headers["Content-Length"]) == (200, str(size))
    assert head.headers["Accept-Ranges"] == "bytes"

    for asked, first, end in [
        ("0-0", 0, 1),
        ("5-9", 5, 10),
        (f"3-{4 * MIB + 3}", 3, 4 * MIB + 4),
        (f"{size - 1}-", size - 1, size),
        (f"{size - 3}-{10**30}", size - 3, size),
        ("-8", size - 8, size),
        (f"-{5 * MIB}", size - 5 * MIB, size),
        (f"-{10**30}", 0, size),
    ]:
        part = get(link, f"bytes={asked}")
        assert part.status_code == 206, asked
        assert part.headers["Content-Range"] == f"bytes {first}-{end - 1}/{size}"
        assert part.content == LARGE[first:end], asked
    for asked in (f"{size}-", f"{size + 5}-{size + 9}", f"{10**30}-", "-0"):
        beyond = get(link, f"bytes={asked}")
        assert_refused(beyond, f"{size} bytes", 416, "RANGE_NOT_SATISFIABLE")
        assert beyond.headers["Content-Range"] == f"bytes */{size}"


def test_an_empty_file_and_a_missing_one(any_site):
    link = any_site.share(b"")
    empty = get(link)
    assert (empty.status_code, empty.content) == (200, b"")
    assert get(link, "bytes=0-").status_code == get(link, "bytes=-1").status_code == 416

    version_of(commit(any_site.deltad, add("gone.parquet")))
    (gone,) = [link for link in any_site.links() if "gone" in link]
    assert_refused(get(gone), "gone.parquet", 404, "NOT_FOUND")


def test_other_ranges_give_the_whole_file_and_other_methods_nothing(site):
    link = site.share()
    ranges = ["bytes=0-1,5-6", "bytes=9-5", "bytes=-", "bytes=", "bytes=a-b", "bytes=1", "rows=1-2"]
    for reply in [
        *(get(link, text) for text in ranges),
        get(link, "bytes=0-1", **{"If-Range": "x"}),
    ]:
        assert (reply.status_code, reply.content) == (200, CONTENT)
    for method in ("PUT", "DELETE"):
        reply = requests.request(method, link, timeout=60)
        assert (reply.status_code, reply.headers["Allow"]) == (405, "GET, HEAD")


def test_an_altered_link_is_refused(site):
    link = site.share(principal=READER)
    site.put("t/b.parquet", CONTENT)
    create(site.deltad, "other", location=f"{site.root}/other")
    site.put("other/a.parquet", CONTENT)
    other_id = ok(site.deltad.get("/api/2.1/unity-catalog/tables/main.default.other"))["table_id"]

    for altered in [
        link.replace("a.parquet", "b.parquet"),
        link.replace("a.parquet", "..%2Fother%2Fa.parquet"),
        re.sub("files/[^/]+", f"files/{other_id}", link),
        link.replace("grantor=reader", "grantor=root"),
        link.replace("grantor=reader", "grantor=nobody"),
        link.replace("expires=", "expires=1"),
        link.replace("sp=r", "sp=w"),
        link + "&scheme=file",
        link[:-1] + ("1" if link.endswith("0") else "0"),
        link[:-1],
        link.partition("&signature")[0],
        link.partition("?")[0],
    ]:
        assert_refused(get(altered), "altered")
    assert get(link.replace("a.parquet", "%61%2Eparquet")).content == CONTENT


def test_an_expired_link_is_refused(make_site):
    site = make_site(server={"link_lifetime": "10ms"})
    link = site.share()
    (expires_ms,) = parse_qs(urlsplit(link).query)["expires"]
    wait_until(lambda: time.time() * 1000 > int(expires_ms) + 1, "the link's end")
    assert_refused(get(link), "expired")
    assert requests.head(link, timeout=60).status_code == 403


def test_a_link_lasts_an_hour_and_outlasts_a_restart(site):
    before = time.time()
    link = site.share()
    (expires_ms,) = parse_qs(urlsplit(link).query)["expires"]
    assert before - 1 <= int(expires_ms) / 1000 - 3600 <= time.time()
    site.deltad.stop()
    site.deltad.start()
    assert get(link).content == CONTENT


def test_a_link_ends_with_its_grant_its_secret_and_its_table(site):
    deltad, link = site.deltad, site.share(principal=READER)

    def configure(**keys):
        deltad.sections["principal reader"] = {"secret": READER.secret, "grants": READER.grants}
        deltad.sections["principal reader"] |= keys
        deltad.reload()

    configure(grants="read:main.default.other")
    assert_refused(get(link), "reader has no read grant")
    new_secret = "another-secret-0123456789"
    configure(secret=new_secret, previous_secret=READER.secret)
    assert get(link).content == CONTENT
    (by_old,), (by_new,) = site.links(token=READER.secret), site.links(token=new_secret)
    configure(secret=new_secret)
    assert_refused(get(link), "secret")
    assert_refused(get(by_old), "secret")
    assert get(by_new).content == CONTENT

    assert deltad.delete("/v1/tables/t").ok
    assert_refused(get(by_new), "dropped")


def test_links_work_without_principals(make_site):
    assert get(make_site(principals=()).share()).content == CONTENT


@pytest.mark.parametrize("kept", ["pointer", "t"])
def test_a_file_of_another_table_needs_a_grant_on_both(make_site, kept):
    both = Principal("reader", "read:main.default.pointer, read:main.default.t")
    site = make_site(principals=[ROOT, both])
    site.share()
    site.point_at(f"{site.root}/t/a.parquet")
    (link,) = site.links("pointer", principal=both)
    assert get(link).content == CONTENT

    site.deltad.principals[1] = Principal("reader", f"read:main.default.{kept}")
    site.deltad.reload()
    assert_refused(get(link), "reader has no read grant")
    assert_refused(site.query("pointer", principal="reader"), "reader has no read grant")


def test_a_file_outside_every_storage_gets_no_link(site, tmp_path):
    (tmp_path / "private").write_bytes(CONTENT)
    site.point_at(f"file://{tmp_path}/private")
    assert_refused(site.query("pointer"), "outside", 400, "LOCATION_OUTSIDE_STORAGE")


def test_the_daemons_own_files_need_an_admin(make_site):
    everything = Principal("everything", "read:*")
    site = make_site(principals=[ROOT, everything])
    own = next(path for path in site.folder.glob("_deltad/**/*") if path.is_file())
    site.point_at(f"file://{own}")
    assert_refused(site.query("pointer", principal=everything), "no admin grant")


@pytest.mark.parametrize("linked", ["day", "day/a.parquet"])
def test_a_symbolic_link_is_not_followed(site, tmp_path, linked):
    link = site.share(name="day/a.parquet")
    inside = site.folder / "t" / linked
    inside.symlink_to(inside.rename(tmp_path / "elsewhere"))
    assert_refused(get(link), f"'{Path(linked).name}' is a symbolic link")


def test_signatures_reach_neither_the_log_nor_the_audit_trail(site):
    link = site.share()
    signature = link.rpartition("=")[2]
    assert get(link).ok
    assert get(link, "bytes=5000-").status_code == 416
    assert requests.delete(link, timeout=60).status_code == 405
    assert get(link.replace("a.parquet", "b.parquet")).status_code == 403

    def trail():
        text = site.deltad.get("/v1/audit").text
        return text if "b.parquet" in text else None

    assert signature not in wait_until(trail, "the refusal's record")
    site.deltad.stop()
    assert "b.parquet" in site.deltad.log and signature not in site.deltad.log


def test_the_host_of_a_link(make_site):
    site = make_site()
    site.share()
    (link,) = site.links(headers={"Host": "lake.example.com:81"})
    assert link.startswith("http://lake.example.com:81/delta-sharing/files/")
    assert_refused(site.query(headers={"Host": 'a"b/'}), "public_url", 400, "INVALID_ARGUMENT")

    site.deltad.stop()
    site.deltad.server["public_url"] = "https://lake.example.com"
    site.deltad.start()
    (link,) = site.links()
    assert link.startswith("https://lake.example.com/delta-sharing/files/")
    assert get(link.replace("https://lake.example.com", site.deltad.url)).content == CONTENT


@pytest.mark.parametrize("fault", ["refused", "replaced"])
def test_a_download_that_goes_wrong_is_cut_short(proxied, fault):
    link = proxied.share(LARGE)
    proxied.proxy.rule("GET", "a.parquet", proxied.proxy.forward)
    if fault == "refused":
        proxied.proxy.answer("GET", "a.parquet", 403, count=None)
        response = begin(link).getresponse()
    else:
        hold = proxied.proxy.hold("GET", "a.parquet")
        response = begin(link).getresponse()
        hold.wait()
        proxied.put("t/a.parquet", LARGE[::-1])
        hold.release()
    assert response.status == 200
    with pytest.raises(http.client.IncompleteRead) as cut:
        response.read()
    assert LARGE.startswith(cut.value.partial)
    assert "a download was cut short" in proxied.deltad.log


def test_a_store_that_stalls_downloads_stalls_nothing_else(proxied):
    link = proxied.share()
    hold = proxied.proxy.hold("GET", "a.parquet", count=None)
    connections = [begin(link) for _ in range(40)]
    hold.wait(32)

    assert version_of(commit(proxied.deltad, add("b.parquet"))) == 2
    assert len(proxied.links()) == 2
    for connection in connections[::2]:
        connection.close()
    hold.release()
    for connection in connections[1::2]:
        assert connection.getresponse().read() == CONTENT


def test_a_client_may_leave_while_a_piece_is_read(proxied):
    link = proxied.share(LARGE)
    proxied.proxy.rule("GET", "a.parquet", proxied.proxy.forward)
    hold = proxied.proxy.hold("GET", "a.parquet")
    connection = begin(link)
    response = connection.getresponse()
    hold.wait()
    response.close()
    connection.close()
    assert get(link, "bytes=0-9").content == LARGE[:10]
    hold.release()
    assert get(link).content == LARGE


@pytest.mark.optimised
def test_large_files_and_idle_clients_take_bounded_memory(site):
    link = site.share()
    size = 512 * MIB
    with (site.folder / "t/a.parquet").open("r+b") as file:
        file.truncate(size)
        expected = hashlib.file_digest(file, "sha1").digest()
    before = site.deltad.peak_memory_bytes()

    idle = [begin(link).getresponse() for _ in range(100)]
    assert hashlib.file_digest(begin(link).getresponse(), "sha1").digest() == expected
    assert {response.status for response in idle} == {200}
    # Two large pieces for each would be 800 MiB.
    assert site.deltad.peak_memory_bytes() - before < 200 * MIB
    for response in idle:
        response.close()
