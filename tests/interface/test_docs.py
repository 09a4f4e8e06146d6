"""Each page's code blocks run, in order and in one folder, and the reports that they write open.

A block marked with a file's name, as ```python mine.py, is saved and not run. One marked
`elsewhere` needs what another test sets up. Any other YAML block must run as a scenario.
"""

import contextlib
import os
import re
import shutil
import signal
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path

import pytest

from inputs import test_import
from support import REPOSITORY, VECBED, cli, free_port, rendered, served

PAGES = [*sorted(REPOSITORY.glob("*.md")), *sorted(REPOSITORY.glob("docs/*.md"))]
BLOCK = re.compile(r"(?ms)^```(\w*) ?(\S*)\n(.*?)^```")
NEEDS = {"vecbed train": find_spec("torch"), "vecbed monitor": shutil.which("prometheus")}
LIVE = ["tutorial", "contract", "monitoring", "real"]  # the others' runs take the virtual clock
OPENED = set()  # the titles of the plots of each report that has been opened
# Flags added to the commands, which as written would take half an hour.
HURRIED = f"""
set -e
until_there() {{
  {VECBED} "${{@:2}}" & pid=$!
  until ls $1 >/dev/null 2>&1; do kill -0 $pid; sleep 0.2; done
  sleep 1; kill $pid; wait $pid
}}
vecbed() {{
  case "$*" in
    monitor) until_there "monitor/data/*" "$@" --using binaries --prometheus-port $PORT ;;
    "run --duration forever") until_there "runs/*/live.json" "$@" ;;
    run*) command vecbed "$@" $CLOCK ;;
    stress*) command vecbed "$@" --hold 1s --rate 50 --min-rate 1 || [ $? = 4 ] ;;
    train*)
      command vecbed "$@" --set 'policy_options.adrap={{samples: 200, epochs: 1, steps: 0}}' ;;
    "streams record"*) command vecbed "$@" --samples 2000 ;;
    *) command vecbed "$@" ;;
  esac
}}
"""


def blocks(page):
    return [block for block in BLOCK.findall(page.read_text()) if block[1] != "elsewhere"]


def bring_what_a_reader_has():
    shutil.copytree(REPOSITORY / "examples" / "python", "examples/python")
    shutil.copy(REPOSITORY / "tests" / "inputs" / "traces" / "block.xml.gz", "fcd.xml.gz")
    Path("scripts/sample_app5/config").mkdir(parents=True)
    with contextlib.chdir("scripts/sample_app5/config"):
        test_import.write()


def execute(script, environment):
    """What it leaves in the background is ended with it."""
    with open("log", "w") as log:
        shell = subprocess.Popen(
            ["bash", "-c", script], env=environment, stdout=log, stderr=log, start_new_session=True
        )
    try:
        assert shell.wait() == 0, Path("log").read_text()[-3000:]
    finally:
        with contextlib.suppress(ProcessLookupError):
            os.killpg(shell.pid, signal.SIGKILL)


@pytest.mark.live
@pytest.mark.browser
@pytest.mark.parametrize("page", [*filter(blocks, PAGES)], ids=lambda page: page.stem)
def test_a_pages_examples_run_and_their_reports_open(page):
    code = "".join(text for _, _, text in blocks(page))
    for command, found in NEEDS.items():
        if command in code and not found:
            pytest.skip(f"needs what `{command}` does")
    bring_what_a_reader_has()
    port, script = str(free_port()), HURRIED
    for number, (language, name, text) in enumerate(blocks(page)):
        file = name or f"block-{number}.{language}"
        Path(file).write_text(text)
        commands = {"sh": text, "python": f"python {file}", "yaml": f"vecbed run {file}"}
        script += "" if name else f"{commands[language]}\n"
    environment = os.environ | {
        "PATH": f"{Path(VECBED).parent}:{os.environ['PATH']}",
        "CLOCK": "--speed 5" if page.stem in LIVE else "--clock virtual",
        "PORT": str(free_port()),
    }
    with contextlib.ExitStack() as servers:
        if "50051" in code and "orchestrator.py" not in code:
            Path("examples/python/policy.proto").write_text(cli("contract").stdout)
            servers.enter_context(served(sys.executable, "examples/python/orchestrator.py", port))
        execute(script.replace("50051", port), environment)
    # Of reports with the same plots, one is enough.
    reports = {
        tuple(re.findall(r"<figcaption><b>(.*?)<", path.read_text())): path.resolve()
        for path in Path().rglob("report.html")
    }
    assert reports or page.stem == "gymnasium"
    for titles in reports.keys() - OPENED:
        assert rendered(reports[titles]).count('js-plotly-plot"') == len(titles)
        OPENED.add(titles)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_a_pages_links_lead_somewhere(page):
    for target, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
        path = page.parent / target if target else page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", BLOCK.sub("", path.read_text()))
            assert anchor in [re.sub(r"[^\w -]", "", h.lower()).replace(" ", "-") for h in headings]


def test_the_architecture_names_files_and_definitions_that_exist():
    page = (REPOSITORY / "docs" / "architecture.md").read_text().partition("## One task's path")[2]
    paths = re.findall(r"`(\w+)/([\w/]+\.\w+)`", page)
    assert len(paths) > 20
    assert [path for path in paths if not [*REPOSITORY.glob("{}/vecbed*/{}".format(*path))]] == []
    for root, path, names in re.findall(r"(?m)^\| \d+\..*? `(\w+)/(.*?)` \|(.*?)\|", page):
        source = next(REPOSITORY.glob(f"{root}/vecbed*/{path}")).read_text()
        assert all(f"def {name}(" in source for name in re.findall(r"(\w+)`", names)), path
