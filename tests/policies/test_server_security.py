"""TLS, mutual TLS and tokens; and that no secret is ever written or shown."""

from pathlib import Path

import pytest
import trustme

import vecbed
from servers.start import FORMS, python_server
from support import cli, summary_of
from vecbed import InputError, PolicyError

SECRET = "s3cret-0123456789"
OURS = {"ca": "ca.pem", "cert": "me.pem", "key": "me.key", "token_env": "MY_TOKEN"}


@pytest.fixture(autouse=True)
def _certificates(_scratch_folder, monkeypatch):
    ca = trustme.CA()
    ca.cert_pem.write_to_path("ca.pem")
    trustme.CA().cert_pem.write_to_path("other.pem")
    server = ca.issue_cert("127.0.0.1", "orchestrator.test")
    server.private_key_and_cert_chain_pem.write_to_path("server.pem")
    client = ca.issue_cert("client.test")
    client.cert_chain_pems[0].write_to_path("me.pem")
    client.private_key_pem.write_to_path("me.key")
    monkeypatch.setenv("MY_TOKEN", SECRET)
    monkeypatch.setenv("OLD_TOKEN", "expired-9876")


def guarded(*flags):
    return python_server("--tls", "--mutual", "--token", SECRET, *flags)


@pytest.mark.live
@FORMS
def test_a_live_run_over_mutual_tls_with_a_token_leaves_no_secret(form):
    Path("s.yaml").write_text(f"policy_options: {{grpc: {OURS}}}\nduration: 2 s\nwarmup: 0")
    Path("elsewhere").mkdir()
    with guarded("--fail-every=50", "--recycle-ms=300", *form) as server:
        flags = ["--policy", server.url, "--out", "../out", "--junit", "../out.xml"]
        done = cli("run", "../s.yaml", *flags, cwd="elsewhere")
    summary = summary_of("out")
    assert done.returncode == 0, done.stderr
    assert summary["decision_errors"] == {"INTERNAL": summary["tasks"] // 50}
    written = [path.read_bytes() for path in [*Path("out").iterdir(), Path("out.xml")]]
    key = Path("me.key").read_text().splitlines()[1]
    for text in [done.stdout.encode(), done.stderr.encode(), *written]:
        assert SECRET.encode() not in text
        assert key.encode() not in text
    assert Path("out/run.log").read_text().count("Prepared the server") == 1
    assert form or "as planned, for [the token]" in Path("out/run.log").read_text()


@pytest.mark.live
def test_a_wrong_ca_name_token_or_scheme_is_named_and_nothing_is_written():
    def attempt(url, clock="virtual", **changes):
        options = {key: value for key, value in (OURS | changes).items() if value}
        settings = {"clock": clock, "duration": 1, "warmup": 0, "quiet": True}
        return vecbed.run(policy=url, set={"policy_options.grpc": options}, **settings)

    with guarded() as server:
        with pytest.raises(InputError, match=r"certificate was refused .* policy_options.grpc.ca"):
            attempt(server.url, ca="other.pem")
        with pytest.raises(InputError, match="server_name"):
            attempt(server.url, server_name="wrong.test")
        for clock in ("virtual", "live"):
            with pytest.raises(PolicyError, match=r"refused our credentials.*Bearer \[the token\]"):
                attempt(server.url, clock, token_env="OLD_TOKEN")
        with pytest.raises((InputError, PolicyError), match=r"policy_options\.grpc\.cert"):
            attempt(server.url, cert=None, key=None)
        with pytest.raises(PolicyError, match="give it as grpcs://"):
            attempt(server.url.replace("grpcs", "grpc"), ca=None, cert=None, key=None)
        assert not Path("runs").exists()
        assert attempt(server.url, server_name="orchestrator.test").summary["succeeded"]


@pytest.mark.parametrize(
    ("url", "options", "message"),
    [
        ("grpc://127.0.0.1:9", {"ca": "ca.pem"}, "give the server as grpcs://"),
        ("grpc://a.invalid:9", {"token_env": "MY_TOKEN"}, "only over grpcs://"),
        ("grpcs://127.0.0.1:9", {"token_env": "UNSET"}, "variable UNSET is not set"),
        ("grpcs://127.0.0.1:9", {"token_env": SECRET}, "that it names is not set"),
        ("grpcs://127.0.0.1:9", {"token": SECRET}, "Did you mean 'token_env'"),
        (f"grpcs://me:{SECRET}@127.0.0.1:9", {}, "credentials in it"),
        ("grpcs://127.0.0.1:9", {"cert": "me.pem", "key": f"-----BEGIN {SECRET}"}, "file's name"),
        ("grpcs://127.0.0.1:9", {"cert": "me.pem", "key": "server.pem"}, "private key of cert"),
        ("grpcs://127.0.0.1:9", {"cert": "me.pem"}, "no private key"),
        ("grpcs://127.0.0.1:9", {"ca": "absent.pem"}, "cannot read absent.pem"),
        ("grpcs://127.0.0.1:9", {"replicas": ["grpc://127.0.0.1:8"]}, "expected grpcs://"),
        ("grpc://127.0.0.1:9", {"replicas": "127.0.0.1:8"}, "expected a list"),
    ],
)
def test_bad_options_are_refused_without_showing_a_secret(url, options, message):
    with pytest.raises(InputError, match=message) as raised:
        vecbed.run(policy=url, set={"policy_options.grpc": options})
    assert SECRET not in str(raised.value)
