"""Links are judged as text. Nothing here opens one."""

import pytest

from agents_core.models.links import is_public_link

LOOPBACK = ["localhost", "LOCALHOST.", "a.localhost", "127.0.0.1:8080", "[::1]", "0.0.0.0", "[::]", "0"]
LOOPBACK_IN_DISGUISE = [
    "127.1",
    "2130706433",
    "0x7f.1",
    "0177.0.0.1",
    "127.0.0.1.",
    "127.0.0.1..",
    "%31%32%37.0.0.1",
    "①②⑦。0。0。1",
    "[::ffff:127.0.0.1]",
    "[::127.0.0.1]",
    "[64:ff9b::7f00:1]",
    "[2002:7f00:1::]",
    "example.com@127.0.0.1",
    "example.com\\@127.0.0.1",
    "127.0.0.1 .example.com",
]
NOT_ROUTED = [
    "10.0.0.1",
    "172.16.0.1",
    "192.168.0.1",
    "169.254.0.1",
    "100.64.0.1",
    "224.0.0.1",
    "[fe80::1]",
    "[fd00::1]",
]
LOCAL_NAMES = ["intranet", "printer.local", "db.internal", "router.home.arpa", "api.default.svc"]
MALFORMED = ["", ":80", "[::1", "example.com:port", "a" * 300 + ".com"]


@pytest.mark.parametrize("host", LOOPBACK + LOOPBACK_IN_DISGUISE + NOT_ROUTED + LOCAL_NAMES + MALFORMED)
def test_a_host_that_is_not_public_is_refused(host):
    assert not is_public_link(f"http://{host}/a.png")


@pytest.mark.parametrize(
    "host", ["example.com", "EXAMPLE.com.:8443", "bücher.example", "local.example.com", "1.2.3.4", "[2600::1]"]
)
def test_a_public_host_is_allowed(host):
    assert is_public_link(f"https://{host}/a@b c.png?from=localhost")
