"""The fault proxy does to real servers what the tests built on it assume."""

from concurrent.futures import ThreadPoolExecutor

import pytest
from botocore.exceptions import BotoCoreError, ClientError


@pytest.fixture
def proxy(bucket, make_proxy):
    return make_proxy(bucket)


@pytest.fixture
def proxied(bucket, proxy):
    return bucket.via(proxy.endpoint)


def test_signed_requests_pass_and_are_recorded(bucket, proxy, proxied):
    proxied.put("day=1 2/a", b"one")
    assert proxied.get("day=1 2/a") == b"one"
    assert proxied.client.head_object(Bucket=bucket.name, Key="day=1 2/a")["ContentLength"] == 3
    assert [(r.method, r.status) for r in proxy.seen("PUT|GET")] == [("PUT", 200), ("GET", 200)]


def test_faults_apply_in_order_and_run_out(bucket, proxy, proxied):
    proxy.answer("PUT", "/a$", 500)
    proxy.drop_reply("PUT", "/a$")
    with pytest.raises(ClientError):
        proxied.put("a", b"refused")
    assert bucket.keys() == []
    with pytest.raises(BotoCoreError):
        proxied.put("a", b"unanswered")
    assert proxied.get("a") == b"unanswered"
    proxied.put("a", b"answered")


def test_a_held_request_lands_after_its_client_is_cut_off(bucket, proxy, proxied):
    hold = proxy.hold("PUT", "/a$")
    with ThreadPoolExecutor() as pool:
        put = pool.submit(proxied.put, "a", b"late")
        hold.wait()
        proxy.go_down()
        assert isinstance(put.exception(), BotoCoreError)
    with pytest.raises(BotoCoreError):
        proxied.keys()
    proxy.come_back()
    assert proxied.keys() == []
    hold.release()
    assert bucket.get("a") == b"late"
