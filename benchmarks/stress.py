"""`vecbed stress` against queueing theory, and how hard vecbed can drive a server.

Run it on an otherwise idle machine. The unary part needs Node, and k6, which conda-forge has.
"""

import argparse
import contextlib
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import servers
import vecbed
from measure import require_compiled

HERE = Path(__file__).resolve().parent
CONTRACT = HERE.parent / "proto" / "vecbed_proto"

# The form, the workers, each one's rate, and the limit.
QUEUES = [("unary", 1, 400, 0.05), ("unary", 8, 60, 0.1), ("streaming", 1, 3000, 0.05)]


def ramp(url: str, **settings: object) -> dict:
    with tempfile.TemporaryDirectory() as out:
        return vecbed.stress(policy=url, out=out, quiet=True, **settings).summary


def queues() -> None:
    for form, workers, rate, limit_s in QUEUES:
        with servers.started(form, workers, rate) as url:
            found = ramp(url, limit=limit_s)
        ours, theory = found["highest_rate"], servers.highest_rate(workers, rate, limit_s)
        print(
            f"M/M/{workers} at {rate}/s, {form}, p99 of {1000 * limit_s:g} ms: {ours:,.0f}/s, "
            f"against {theory:,.0f}: {ours / theory - 1:+.1%} (target: 10%); "
            f"the {found['saturated']} gave way",
            flush=True,
        )


def streaming() -> None:
    with servers.started("streaming") as url:
        found = ramp(url, base_rate=5000, rate=100_000)
    print(f"Streaming: {found['highest_rate']:,.0f} decisions/s; the {found['saturated']} gave way")


@contextlib.contextmanager
def trivial_server(*flags: str) -> Iterator[str]:
    command = ["node", HERE / "trivial.js", *flags]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as node:
        try:
            yield node.stdout.readline().strip()
        finally:
            node.terminate()
            print("The server's calls:", node.stdout.read().strip(), flush=True)


def k6_rate(url: str, users: int) -> float:
    names = ["-e", f"CONTRACT={CONTRACT}", "-e", f"ADDRESS={url.removeprefix('grpc://')}"]
    flags = ["--quiet", "--no-usage-report", "--address=", f"--vus={users}", "--duration=10s"]
    return float(subprocess.check_output(["k6", "run", *flags, *names, HERE / "k6.js"]))


def against_k6(url: str) -> None:
    """k6 only calls Decide. vecbed also runs the model, and delivers each outcome."""
    theirs = max(k6_rate(url, users) for users in (8, 32, 128))
    found = ramp(url, base_rate=2000, hold=5)
    ours, levels = found["highest_rate"] or 0, [x for run in found["runs"] for x in run]
    held = sorted((x for x in levels if x["verdict"] == "held"), key=lambda x: x["rate"])
    faithful = max([x["rate"] for x in held if x["lateness_ms"]["p99"] <= 25], default=0)
    medians = [
        f"{x['decision_ms']['p50']:.2f} ms at {x['rate']:,.0f}/s" for x in held[:1] + held[-1:]
    ]
    print(
        f"{ours:,.0f} decisions/s, and k6 {theirs:,.0f} calls/s: {ours / theirs:.2f} times "
        f"(target: 2); the {found['saturated']} gave way. Faithful up to {faithful:,.0f}/s. "
        f"Outcomes lost: {sum(x['lost_outcomes'] for x in held)}. Median: {', '.join(medians)}.",
        flush=True,
    )


def unary() -> None:
    for method, flags in (("Learn", []), ("LearnAll", ["--learn-all"])):
        with trivial_server(*flags) as url:
            print(f"Unary, with {method}: ", end="")
            against_k6(url)


def main() -> None:
    parts = {part.__name__: part for part in (queues, streaming, unary)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=parts)
    parser.add_argument("--server", help="only set a unary server of your own against k6")
    options = parser.parse_args()
    require_compiled()
    if options.server:
        against_k6(options.server)
        return
    for part in [parts[options.only]] if options.only else parts.values():
        part()


if __name__ == "__main__":
    main()
