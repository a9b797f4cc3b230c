import contextlib
import datetime
import gzip
import socketserver
import ssl
import threading
import time
import tracemalloc

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from wicketgate.config.network import Network
from wicketgate.deadline import Deadline
from wicketgate.outbound import Outbound, OutboundError, Response
from wicketgate.outbound.transport import SocketTransport

PUBLIC = "93.184.216.34"
LOCAL = Network(allow_loopback_http=True)


def get(outbound, url, seconds=5, max_bytes=1000, **options):
    return outbound.send("GET", url, deadline=Deadline.after(seconds), max_bytes=max_bytes, **options)


def faked(*answers, **network):
    """A client that connects nowhere. Each look-up gives the next answer."""
    sent, lookups = [], iter(answers)

    def transport(request):
        sent.append(request)
        return Response(200, "OK", [], b"")

    return Outbound(Network(**network), lambda host: next(lookups), transport), sent


ALWAYS_REFUSED = ["127.0.0.1", "::1", "0.0.0.0", "169.254.169.254", "fe80::1", "fd00:ec2::254", "224.0.0.1"]
ALWAYS_REFUSED += ["::ffff:169.254.169.254", "64:ff9b::a9fe:a9fe", "2002:7f00:1::", "100.100.100.200"]
PRIVATE = ["10.1.2.3", "172.16.0.1", "192.168.1.1", "100.64.0.1", "fd12::1", "::ffff:10.0.0.1", "fec0::1", "::10.0.0.1"]


@pytest.mark.parametrize("address", ALWAYS_REFUSED + PRIVATE)
def test_one_address_that_is_not_public_refuses_the_name(address):
    outbound, sent = faked([PUBLIC, address])
    with pytest.raises(OutboundError, match="not public"):
        get(outbound, "https://api.example.com/")
    assert sent == []


@pytest.mark.parametrize("address", ALWAYS_REFUSED)
def test_allowing_private_networks_never_opens_loopback_or_metadata(address):
    outbound, _ = faked(["10.1.2.3"], [address], private_networks=["0.0.0.0/0", "::/0"])
    assert get(outbound, "https://api.example.com/").status == 200
    with pytest.raises(OutboundError, match="not public"):
        get(outbound, "https://api.example.com/")


def test_the_connection_goes_to_the_address_that_was_checked():
    outbound, sent = faked([PUBLIC], ["10.0.0.1"])
    get(outbound, "https://API.example.com:8443/a?b#c", headers={"Host": "other.example"})
    (request,) = sent
    assert (request.destination.address, request.destination.host) == (PUBLIC, "api.example.com")
    assert (request.target, request.headers["host"]) == ("/a?b", "api.example.com:8443")


@pytest.mark.parametrize(
    "url",
    [
        "http://api.example.com/",
        "http://127.0.0.1/",
        "file:///etc/passwd",
        "https://user@api.example.com/",
        "https://api.example.com\\@other.example/",
        "https://api.example.com/a b",
        "https://api.example.com/\r\nX: y",
        "https://api.example.com:port/",
        "https:///path",
    ],
)
def test_a_doubtful_url_is_refused_before_any_look_up(url):
    with pytest.raises(OutboundError) as failure:
        get(faked()[0], url, seconds=1)
    assert failure.value.kind == "refused"


@pytest.mark.parametrize("headers", [{"A": "hunter2\r\nB: c"}, {"A": "hunter2\x00"}, {"A: b\r\nC": "hunter2"}])
def test_a_line_break_in_a_header_is_refused_without_quoting_it(headers):
    with pytest.raises(OutboundError, match="line break") as failure:
        get(faked([PUBLIC])[0], "https://api.example.com/", headers=headers)
    assert "hunter2" not in str(failure.value)


@contextlib.contextmanager
def server(respond, tls=None):
    """Yields the port and the connections so far. `respond` writes raw bytes for each request."""
    connections = []

    class Handler(socketserver.BaseRequestHandler):
        def handle(self):
            connections.append(self.client_address)
            with contextlib.suppress(OSError):
                stream = tls.wrap_socket(self.request, server_side=True) if tls else self.request
                while stream.recv(65536) and respond(stream.sendall) != "close":
                    pass

    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), Handler) as running:
        running.daemon_threads = True
        threading.Thread(target=running.serve_forever, args=(0.01,), daemon=True).start()
        yield running.server_address[1], connections
        running.shutdown()


def reply(body, *headers, status="200 OK"):
    head = "\r\n".join([f"HTTP/1.1 {status}", f"Content-Length: {len(body)}", *headers, "", ""])
    return lambda write: write(head.encode() + body)


def test_a_redirect_is_returned_and_the_connection_is_reused_only_on_request():
    with server(reply(b"", "Location: /next", status="302 Found")) as (port, connections):
        outbound = Outbound(LOCAL)
        assert [get(outbound, f"http://127.0.0.1:{port}/", keep_alive=True).status for _ in range(3)] == [302] * 3
        assert len(connections) == 1
        get(outbound, f"http://127.0.0.1:{port}/")
        assert len(connections) == 2


def test_an_interim_reply_is_not_taken_for_the_answer():
    def respond(write):
        write(b"HTTP/1.1 103 Early Hints\r\nLink: </a>\r\n\r\n")
        reply(b"final")(write)

    with server(respond) as (port, _):
        assert get(Outbound(LOCAL), f"http://127.0.0.1:{port}/").body == b"final"


@pytest.mark.parametrize("name", ["Content-Length", "transfer-encoding"])
def test_a_caller_cannot_say_where_the_request_ends(name):
    with pytest.raises(OutboundError, match="cannot be set"):
        get(faked([PUBLIC])[0], "https://api.example.com/", headers={name: "0"}, body=b"DELETE / HTTP/1.1")


def test_a_gzip_body_of_several_members_is_read_whole():
    with server(reply(gzip.compress(b"first, ") + gzip.compress(b"second"), "Content-Encoding: gzip")) as (port, _):
        assert get(Outbound(LOCAL), f"http://127.0.0.1:{port}/").body == b"first, second"


def test_size_is_bounded_after_decompression():
    bomb = gzip.compress(bytes(50_000_000), 1)
    with server(reply(bomb, "Content-Encoding: gzip")) as (port, _):
        url = f"http://127.0.0.1:{port}/"
        tracemalloc.start()
        with pytest.raises(OutboundError, match="larger than 1,000 bytes"):
            get(Outbound(LOCAL), url)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        cut = get(Outbound(LOCAL), url, allow_cut=True)
    assert peak < 5_000_000
    assert (cut.body, cut.cut) == (bytes(1000), True)


def drip(prefix):
    def respond(write):
        write(prefix)
        for _ in range(200):
            write(b"a")
            time.sleep(0.05)

    return respond


@pytest.mark.parametrize(
    ("respond", "kind"),
    [
        (drip(b"HTTP/1.1 200 OK\r\nX-Slow: "), "timeout"),
        (drip(b"HTTP/1.1 200 OK\r\n\r\n"), "timeout"),
        (lambda write: write(b"HTTP/1.1 200 OK\r\nContent-Length: 9\r\n\r\nabc") or "close", "malformed"),
        (lambda write: write(b"hunter2\r\n\r\n") or "close", "malformed"),
        (reply(b"abc", "Content-Encoding: gzip"), "malformed"),
        (reply(gzip.compress(b"abc" * 100)[:-9], "Content-Encoding: gzip"), "malformed"),
        (reply(b"abc", "Content-Encoding: br"), "malformed"),
    ],
)
def test_a_slow_or_broken_reply_is_an_error_of_unknown_outcome(respond, kind):
    with server(respond) as (port, _), pytest.raises(OutboundError) as failure:
        get(Outbound(LOCAL), f"http://127.0.0.1:{port}/", seconds=0.4 if kind == "timeout" else 5)
    assert (failure.value.kind, failure.value.sent) == (kind, True)
    assert "hunter2" not in str(failure.value)


def test_the_certificate_is_checked_against_the_name_not_the_pinned_address(tmp_path):
    key = ec.generate_private_key(ec.SECP256R1())
    name = x509.Name.from_rfc4514_string("CN=good.example")
    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(days=1)
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
    builder = builder.add_extension(x509.SubjectAlternativeName([x509.DNSName("good.example")]), critical=False)
    pem = serialization.Encoding.PEM
    certificate = builder.sign(key, hashes.SHA256()).public_bytes(pem)
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    (tmp_path / "server.pem").write_bytes(certificate + private)
    serving = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    serving.load_cert_chain(tmp_path / "server.pem")
    trusting = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    trusting.load_verify_locations(cadata=certificate.decode())

    def client(tls):
        return Outbound(LOCAL, lambda host: ["127.0.0.1"], SocketTransport(tls))

    with server(reply(b"hello"), serving) as (port, _):
        assert get(client(trusting), f"https://good.example:{port}/").body == b"hello"
        for tls, host in ((trusting, "other.example"), (None, "good.example")):
            with pytest.raises(OutboundError, match="not trusted") as failure:
                get(client(tls), f"https://{host}:{port}/")
            assert not failure.value.sent
