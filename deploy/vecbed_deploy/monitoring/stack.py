"""Writes the set-up to a folder, and runs Prometheus and Grafana from it until stopped."""

import contextlib
import hashlib
import json
import os
import shutil
import signal
import subprocess
from collections.abc import Iterator
from pathlib import Path
from time import sleep

from vecbed_core.errors import InputError, RunError, choices
from vecbed_deploy.monitoring import set_up
from vecbed_deploy.monitoring.set_up import Ports
from vecbed_proto.channels import LOOPBACK, METRICS_PORTS, listening

_WAYS = "binaries", "compose", "nothing"
_RECORD = ".vecbed.json"  # a digest of each file as it was written
type Programs = dict[str, tuple[list[str], dict[str, str]]]  # commands and their environments


def monitor(folder: Path, using: str | None, ports: Ports) -> None:
    if using is not None and using not in _WAYS:
        raise InputError(f"using: there is no way '{using:.20}'. {choices(using, _WAYS)}")
    if not all(0 < port < 65536 for port in ports.scraped):
        raise InputError("scrape: a port is from 1 to 65535.")
    folder = folder.expanduser().resolve()
    write(folder, ports)
    print(f"The set-up is in {folder}.")
    if using == "nothing":
        return
    programs = _programs(folder, using, ports)
    shown = {"Prometheus": ports.prometheus}
    shown |= {"Grafana": ports.grafana} if len({*programs} - {"prometheus"}) else {}
    for name, port in shown.items():
        if listening(LOOPBACK, port, 0.1) is None:
            raise InputError(f"{name.lower()}-port: {port} is in use. Choose another.")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with contextlib.suppress(KeyboardInterrupt), _started(programs, folder) as processes:
        while shown:
            for name in [
                name for name, port in shown.items() if not listening(LOOPBACK, port, 0.1)
            ]:
                print(f"{name}: http://{LOOPBACK}:{shown.pop(name)}", flush=True)
            _check(processes, folder)
        span = f"{METRICS_PORTS[0]} to {METRICS_PORTS[-1]}"
        print(f"Live runs appear by themselves, from the ports {span}. Ctrl-C stops.", flush=True)
        while True:
            _check(processes, folder)
            sleep(0.2)


def write(folder: Path, ports: Ports) -> None:
    """A file that the user has edited, or that was never ours, is left as it is."""
    record = folder / _RECORD
    if not record.exists() and folder.exists() and (folder.is_file() or any(folder.iterdir())):
        raise InputError(f"{folder} exists, and is not a folder that `vecbed monitor` made.")
    try:
        written = dict(json.loads(record.read_bytes())) if record.exists() else {}
    except ValueError, TypeError:
        raise InputError(f"{record} is damaged. Choose another folder.") from None
    for name, text in set_up.files(ports).items():
        path = folder / name
        if path.exists() and hashlib.sha256(path.read_bytes()).hexdigest() != written.get(name):
            print(f"Keeping your own {name}.")
            continue
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text.encode())
        # Whatever the umask: the containers run as other users, and nothing here is secret.
        path.chmod(0o644)
        for parent in Path(name).parents:
            (folder / parent).chmod((folder / parent).stat().st_mode | 0o055)
        written[name] = hashlib.sha256(text.encode()).hexdigest()
    record.write_text(json.dumps(written))


def _programs(folder: Path, using: str | None, ports: Ports) -> Programs:
    prometheus, grafana = shutil.which("prometheus"), _grafana(folder)
    compose = None if using == "binaries" else _compose()
    if compose and (using == "compose" or not (prometheus and grafana)):
        return {"compose": ([*compose, "up", "--abort-on-container-exit"], {})}
    if using == "compose" or not prometheus:
        needs = {
            "compose": "Docker Compose with a running daemon",
            "binaries": "prometheus on the PATH",
        }
        wanted = needs[using] if using else " or ".join(needs.values())
        raise RunError(f"there is nothing to start it with. It needs {wanted}.")
    flags = set_up.prometheus_flags(str(folder), str(folder / "data" / "prometheus"), ports)
    programs: Programs = {"prometheus": ([prometheus, *flags], {})}
    if grafana is None:
        print("Grafana is not on the PATH, so only Prometheus is started.")
        return programs
    paths = {f"GF_PATHS_{n}": str(folder / "data" / "grafana") for n in ("DATA", "LOGS", "PLUGINS")}
    return programs | {"grafana": (grafana, set_up.grafana_environment(str(folder), ports) | paths)}


def _grafana(folder: Path) -> list[str] | None:
    """It must be told where its own files are, which each way of packaging it has elsewhere.

    A package's wrapper names a configuration that only root can read. The later one wins.
    """
    if (found := shutil.which("grafana") or shutil.which("/usr/sbin/grafana")) is None:
        return None
    prefix = Path(found).resolve().parent.parent
    homes = [os.environ.get("GF_PATHS_HOME", prefix), prefix / "share" / "grafana"]
    home = next((each for each in homes if Path(each, "conf").is_dir()), "/usr/share/grafana")
    return [found, "server", f"--homepath={home}", f"--config={folder / 'grafana.ini'}"]


def _compose() -> list[str] | None:
    """Compose gives its version even when there is no daemon to run anything."""
    commands = [["docker", "compose"], ["docker-compose"]] if _succeeds("docker", "info") else []
    return next((command for command in commands if _succeeds(*command, "version")), None)


def _succeeds(*command: str) -> bool:
    try:
        return not subprocess.run(command, capture_output=True, timeout=10).returncode
    except OSError, subprocess.TimeoutExpired:
        return False


@contextlib.contextmanager
def _started(programs: Programs, folder: Path) -> Iterator[dict[str, subprocess.Popen[bytes]]]:
    processes = {}
    try:
        for name, (command, environment) in programs.items():
            with (folder / f"{name}.log").open("wb") as log:
                processes[name] = subprocess.Popen(
                    command,
                    cwd=folder,
                    env=os.environ | environment,
                    stdin=subprocess.DEVNULL,
                    stdout=log,
                    stderr=log,
                )
        yield processes
    finally:
        for process in processes.values():
            process.terminate()
        for process in processes.values():
            process.wait()


def _check(processes: dict[str, subprocess.Popen[bytes]], folder: Path) -> None:
    for name, process in processes.items():
        if process.poll() is not None:
            log = (folder / f"{name}.log").read_text(errors="replace")
            raise RunError(f"{name} has stopped. The end of its log:\n{log[-1500:]}")
