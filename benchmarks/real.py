"""Real services and clients: the gateway's delay and rate, a large fleet, the twin, and memory.

It needs `node`, and `h2load` (Debian's nghttp2-client). Run it on an otherwise idle machine.
"""

import argparse
import contextlib
import http.client
import json
import os
import re
import socket
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import psutil

import vecbed
from measure import VECBED, require_compiled
from vecbed.inputs import scenario_file
from vecbed_proto.channels import listening

HERE = Path(__file__).parent.resolve()
ECHO = "node", HERE / "echo.js"
LIGHT = sys.executable, HERE.parent / "tests" / "servers" / "light.py"
APP = {"gap": "1 s", "input": "20 KB", "edge_share": "1%", "cloud_share": "0.1%"}
APP |= {"deadline": "1 s", "sensitivity": 0.5}
FAST_WLAN = {"links": {"wlan": {"bandwidth": "1 Gbps"}}}
EDGE = {name: {"edge": 1} for name in ("traffic", "danger", "infotainment", "real")}
AT_THE_EDGE = {"policy": "fixed", "policy_options": {"fixed": {"probabilities": EDGE}}}


@contextlib.contextmanager
def served(*command):
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process.stdout.readline().split()[-1]
        finally:
            process.kill()


class Run:
    """The highway, with one more app that only a client calls. Its summary is there afterwards."""

    def __init__(self, service: str, seed: int, **settings) -> None:
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        apps = {"traffic": {}, "danger": {}, "infotainment": {}}
        apps["real"] = APP | {"share": "0%", "service": service}
        client = {"port": self.port, "app": "real", "vehicle": 7}
        self.folder = Path(tempfile.mkdtemp(dir="."))
        scenario = {"apps": apps, "clients": [client], "duration": "forever", "warmup": "3 s"}
        (self.folder / "s.yaml").write_text(json.dumps(scenario | {"seed": seed} | settings))

    def __enter__(self) -> Run:
        command = [VECBED, "run", "s.yaml", "--out", "out"]
        self.process = subprocess.Popen(command, cwd=self.folder, stdout=subprocess.DEVNULL)
        assert listening("127.0.0.1", self.port, 120) is None
        time.sleep(3)
        return self

    def __exit__(self, *details) -> None:
        self.process.terminate()
        self.process.wait()
        self.summary = json.loads((self.folder / "out" / "summary.json").read_text())
        self.client = self.summary["clients"][str(self.port)]

    def verdict(self) -> str:
        return (
            f"{'faithful' if self.summary['faithful'] else 'UNFAITHFUL'}, p99 lateness "
            f"{self.summary['lateness_ms']['p99']:.1f} ms, {self.client['failure_pct']:.2f}% failed"
        )


def waits_ms(port: int, size: int, count: int, gap_s: float = 0.0) -> list[float]:
    """What a client waits, from its first byte to the answer's last, less what the model says."""
    connection, body, found = http.client.HTTPConnection("127.0.0.1", port), os.urandom(size), []
    first_s = time.perf_counter()
    for number in range(count):
        time.sleep(max(0.0, first_s + number * gap_s - time.perf_counter()))
        began_s = time.perf_counter()
        connection.request("POST", "/", body)
        response = connection.getresponse()
        answer, waited_ms = response.read(), 1000 * (time.perf_counter() - began_s)
        if response.status == 200:
            assert answer == body
            found.append(waited_ms - float(response.headers["Server-Timing"].rpartition("=")[2]))
    return found


def spread(values: list[float]) -> str:
    return "median {:.1f} ms, p99 {:.1f} ms".format(*np.percentile(values, [50, 99]))


def delay(options: argparse.Namespace, seed: int) -> None:
    """Target: a median within 5 ms, and p99 within 20."""
    with served(*ECHO) as url, Run(url, seed, **FAST_WLAN, **AT_THE_EDGE) as run:
        for size_kb in (1, 20, 200, 2000):
            print(
                f"  {size_kb:5,} KB:", spread(waits_ms(run.port, 1000 * size_kb, 200)), flush=True
            )
    print(" ", run.verdict())


def rate(options: argparse.Namespace, seed: int) -> None:
    """Target: 1,000 requests a second, of 20 KB each way, faithful."""

    def per_s(url: str, seconds: int) -> float:
        flags = ["--h1", "-c", str(options.connections), "-D", str(seconds), "-d", "body"]
        done = subprocess.check_output(["h2load", *flags, url], text=True)
        return int(re.search(r"(\d+) 2xx", done)[1]) / seconds

    Path("body").write_bytes(os.urandom(20_000))
    with served(*ECHO) as url:
        direct = per_s(url, 5)
        with Run(url, seed, vehicles=10, **FAST_WLAN, **AT_THE_EDGE) as run:
            through = per_s(f"http://127.0.0.1:{run.port}", 30)
    costs = [f"{s['name']} {1e6 * s['cpu_s'] / 30 / through:.0f}" for s in run.summary["services"]]
    print(f"  {through:,.0f}/s, {run.verdict()}; direct {direct:,.0f}/s; CPU us:", *costs)


def fleet(options: argparse.Namespace, seed: int) -> None:
    """Target: 50 requests a second among 100,000 simulated vehicles, faithful."""
    with served(*ECHO) as url, Run(url, seed, scale=59) as run, ThreadPoolExecutor(25) as threads:

        def calls(turn: int) -> list[float]:
            time.sleep(turn / 50)
            return waits_ms(run.port, 20_000, 120, 0.5)

        waits = [each for some in threads.map(calls, range(25)) for each in some]
    print(f"  {run.client['tasks']:,} in 60 s, {run.verdict()}; beyond the model,", spread(waits))


def twin(options: argparse.Namespace, seed: int) -> None:
    """Target: at twice the load calibrated on, the mean within 5% and p95 within 10%."""

    def compare(name: str, scenario: dict, vehicles: int) -> None:
        def run(source: object, times: int, policy: str) -> vecbed.Result:
            chosen = {"vehicles": times * vehicles, "seed": 100 * times + seed, "policy": policy}
            return vecbed.run(source, **chosen, quiet=True)

        def calibrated(result: vecbed.Result) -> Path:
            return vecbed.calibrate(result, out=result.folder / "twin.yaml", quiet=True).scenario

        def alone_ms(twin: Path) -> float:
            return scenario_file.load(twin).apps["real"].length_mi / 20

        made = calibrated(run(scenario, 1, "random"))
        for policy in ("fixed", "toll"):
            live, model = run(scenario, 2, policy), run(made, 2, policy)
            means = [each.summary["service_time_s"] for each in (live, model)]
            tails = [each.summary["service_time_percentiles_s"]["p95"] for each in (live, model)]
            print(
                f"  {name}, {policy}: mean {1000 * means[0]:.0f} ms, twin "
                f"{means[1] / means[0] - 1:+.1%}; p95 {1000 * tails[0]:.0f} ms, twin "
                f"{tails[1] / tails[0] - 1:+.1%}. A call alone took {alone_ms(made):.1f} ms when "
                f"calibrated, and {alone_ms(calibrated(live)):.1f} now",
                flush=True,
            )

    def with_service(url: str, **more) -> dict:
        app = APP | {"share": "100%", "service": url, "length": "600 MI"} | more
        at_the_edge = {"fixed": {"probabilities": {"real": {"edge": 1}}}}
        timing = {"duration": options.duration, "warmup": "2 s"}
        return {"apps": {"real": app}, "policy_options": at_the_edge, **timing}

    with served(*LIGHT) as url:
        sizes = {"input": "lognormal 100 KB sigma 0.8"}
        compare("sleeps 30 ms", with_service(f"{url}/sleep/30", **sizes), 50)
        compare("queues for 15 ms", with_service(f"{url}/queue/15"), 20)
    if options.classifier:
        example = HERE.parent / "examples" / "classifier"
        subprocess.run([options.classifier, example / "make_frames.py"], check=True)
        with served(options.classifier, example / "service.py", "0") as url:
            compare("the classifier", with_service(url, payloads="frames"), 3)


def memory(options: argparse.Namespace, seed: int) -> None:
    """Target: flat over ten minutes of 2 MB bodies."""
    with served(*ECHO) as url, Run(url, seed, **FAST_WLAN) as run, ThreadPoolExecutor(4) as threads:
        driver, count = psutil.Process(run.process.pid), 300 * options.minutes
        family, readings_mb = [driver, *driver.children(recursive=True)], []
        clients = [threads.submit(waits_ms, run.port, 2_000_000, count, 0.2) for _ in range(4)]
        for _ in range(60 * options.minutes):
            time.sleep(1)
            readings_mb.append(sum(each.memory_info().rss for each in family) / 1e6)
        answered = sum(len(each.result()) for each in clients)
    by_minute = [f"{np.median(part):,.0f}" for part in np.array_split(readings_mb, options.minutes)]
    print(
        f"  {answered:,} answers, {run.verdict()}; RSS of all processes by minute, MB:", *by_minute
    )


def main() -> None:
    cases = {case.__name__: case for case in (delay, rate, fleet, twin, memory)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", choices=[*cases], default=[*cases])
    parser.add_argument("--repeats", type=int, default=3, help="but for memory")
    parser.add_argument("--connections", type=int, default=24, help="for rate")
    parser.add_argument("--duration", default="40 s", help="of each run, for twin")
    parser.add_argument("--classifier", metavar="PYTHON", help="with timm, to twin the example too")
    parser.add_argument("--minutes", type=int, default=10, help="for memory")
    options = parser.parse_args()
    require_compiled()
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
        for name in options.cases:
            print(f"{name}. {cases[name].__doc__}", flush=True)
            for seed in range(1, 2 if name == "memory" else 1 + options.repeats):
                cases[name](options, seed)


if __name__ == "__main__":
    main()
