import gzip
import ssl
import subprocess
import time
import tracemalloc
from ipaddress import ip_address

import pytest

from hydrant.domain.redaction import conceal
from hydrant.outbound import guard
from hydrant.outbound.addresses import is_public, spelled
from hydrant.outbound.fetching import fetch
from hydrant.outbound.guard import Guard, NotFetched
from tests.support.web_site import Answer, WebSite, moved

PRIVATE = """0.0.0.0 127.0.0.1 10.1.2.3 172.16.0.1 192.168.1.1 169.254.0.9 100.64.0.1 198.18.0.1 192.0.0.9
224.0.0.1 255.255.255.255 2130706433 0x7f.1 0177.0.0.1 127.1 0 :: ::1 fe80::1 fd00::1 fec0::1 ff0e::1
::ffff:127.0.0.1 ::10.0.0.1 ::ffff:0:a00:1 64:ff9b::a00:1 64:ff9b:1::1 2002:7f00:1:: 2001::1 2001:db8::1"""
PUBLIC = "93.184.216.34 1572395042 2606:2800:220:1::1 ::ffff:93.184.216.34 64:ff9b::5db8:d822"


@pytest.fixture
def site():
    with WebSite({"/": Answer("home")}) as site:
        yield site


async def loopback(host):
    return [ip_address("127.0.0.1")]


async def get(url, *listed, resolve=loopback, seconds=60):
    return await fetch(Guard(listed, resolve), url, most=10**6, seconds=seconds)


def test_addresses_are_classed_however_they_are_spelled():
    assert [host for host in PRIVATE.split() if is_public(spelled(host))] == []
    assert [host for host in PUBLIC.split() if not is_public(spelled(host))] == []
    assert spelled("example.test") is None


@pytest.mark.parametrize("host", ["inside.test", "127.0.0.1", "2130706433", "0x7f.1", "[::ffff:127.0.0.1]"])
async def test_a_private_address_is_never_connected_to(site, host):
    with pytest.raises(NotFetched, match="not on the public internet"):
        await get(f"http://{host}:{site.port}/")
    assert site.seen == []


async def test_a_listed_port_opens_no_other(site):
    with pytest.raises(NotFetched, match="private_hosts"):
        await get(site.url, "127.0.0.1:1")


async def test_each_redirect_is_checked(site):
    site.routes["/away"] = moved(f"http://inside.test:{site.port}/")
    with pytest.raises(NotFetched, match=r"inside\.test is not on"):
        await get(f"http://wiki.test:{site.port}/away", "Wiki.test")
    assert [seen.path for seen in site.seen] == ["/away"]


async def test_the_address_that_was_checked_is_the_one_used(site, monkeypatch):
    monkeypatch.setattr(guard, "is_public", lambda address: str(address) == "127.0.0.1")
    answers = [["127.0.0.1"], ["127.0.0.1", "127.0.0.2"]]

    async def changing(host):
        return list(map(ip_address, answers.pop(0)))

    url = f"http://fickle.test:{site.port}/"
    assert (await get(url, resolve=changing)).body == b"home"
    assert site.seen[0].headers["host"] == f"fickle.test:{site.port}"
    with pytest.raises(NotFetched, match="not on the public internet"):
        await get(url, resolve=changing)


async def test_a_certificate_must_match_the_name(tmp_path, monkeypatch):
    pem = tmp_path / "site.pem"
    make = "openssl req -x509 -newkey ed25519 -nodes -subj /CN=good.test -addext subjectAltName=DNS:good.test"
    pem.write_bytes(subprocess.check_output([*make.split(), "-keyout", "-"]))  # noqa: ASYNC221
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(pem)
    monkeypatch.setattr(guard, "_trust", lambda: ssl.create_default_context(cafile=pem))
    with WebSite({"/": Answer("safe")}, tls) as site:
        assert (await get(f"https://good.test:{site.port}/", "good.test")).body == b"safe"
        with pytest.raises(NotFetched, match="certificate"):
            await get(f"https://other.test:{site.port}/", "other.test")


async def test_proxy_variables_are_ignored(site, monkeypatch):
    with WebSite() as proxy:
        for name in ("HTTP_PROXY", "http_proxy", "ALL_PROXY"):
            monkeypatch.setenv(name, proxy.url)
        assert (await get(site.url, site.host)).body == b"home"
        assert proxy.seen == []


@pytest.mark.parametrize(
    "url",
    ["file:///x", "wiki.test/", "http://", "http://a.test:99999/", "http://[x]/", "http://a\n.test", ""],
)
async def test_a_bad_url_is_named(url):
    with pytest.raises(NotFetched, match="URL"):
        await get(url)


@pytest.mark.parametrize(
    ("to", "said"),
    [("/loop", "more than 10"), ("file:///x", "http://"), ("http://a.test:99999/", "valid port")],
)
async def test_redirects_that_lead_nowhere_end(site, to, said):
    site.routes["/loop"] = moved(to)
    with pytest.raises(NotFetched, match=said):
        await get(f"{site.url}/loop", site.host)


async def test_a_secret_does_not_leave_in_a_url(site):
    conceal("outbound-4417-token")
    for written in ("outbound-4417-token", "%6Futbound-4417-token"):
        with pytest.raises(NotFetched, match="holds a secret"):
            await get(f"{site.url}/?k={written}", site.host)
    assert site.seen == []


async def test_size_counts_after_unpacking_and_memory_stays_small(site):
    site.routes["/"] = Answer(gzip.compress(bytes(10**7)) * 20, headers={"content-encoding": "gzip"})
    Guard()
    tracemalloc.start()
    try:
        with pytest.raises(NotFetched, match="limit of 1 MB"):
            await get(site.url, site.host)
        assert tracemalloc.get_traced_memory()[1] < 3 * 10**7
    finally:
        tracemalloc.stop()


async def test_a_trickle_ends_at_the_time_limit(site):
    def drops():
        for _ in range(2000):
            time.sleep(0.05)
            yield b"."

    site.routes["/"] = Answer(drops())
    with pytest.raises(NotFetched, match=r"within 0\.3 s"):
        await get(site.url, site.host, seconds=0.3)
