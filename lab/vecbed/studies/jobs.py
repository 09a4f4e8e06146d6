"""Jobs that resume: each one's answer is kept in a file, and is not computed again."""

import contextlib
import json
from collections.abc import Callable, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, wait
from pathlib import Path
from typing import Any

from vecbed import storage
from vecbed.running.interrupts import Interrupts
from vecbed.studies.workers import Answer, Job, Workers


class ResumableJobs:
    """`answers` has all that `folder` holds, by key."""

    def __init__(self, folder: Path) -> None:
        self.answers: dict[str, Any] = {}
        self._folder = folder
        for draft in folder.glob(".*.part"):  # of a process that was killed
            draft.unlink()
        for file in folder.glob("*.json"):
            try:
                self.answers[file.stem] = json.loads(file.read_bytes())
            except ValueError:
                file.unlink()  # a crash left it empty or cut short, and its job is run again

    def run(
        self,
        job: Job,
        cases: Mapping[str, tuple[Any, ...]],
        workers: Workers,
        watch: Callable[[float], None],
        interrupts: Interrupts,
    ) -> dict[str, str]:
        """Call `job(*case)`, in order, for each key with no answer, until a signal comes.

        `watch` is told the part that is done. Returns why each job failed that did.
        """
        waiting = [key for key in reversed([*cases]) if key not in self.answers]
        free, failures = list(range(workers.slots)), dict[str, str]()
        going: dict[Future[Answer], tuple[str, int]] = {}
        with contextlib.closing(workers):
            while (waiting or going) and not interrupts.received:
                watch(1 - (len(waiting) + len(going)) / len(cases))
                while waiting and free:
                    key, slot = waiting.pop(), free.pop()
                    going[workers.submit(slot, job, cases[key])] = key, slot
                for future in wait(going, 0.2, FIRST_COMPLETED).done:
                    key, slot = going.pop(future)
                    free.append(slot)
                    error = future.exception()
                    answer = future.result() if error is None else f"its worker failed: {error}"
                    if isinstance(answer, str):
                        failures[key] = answer
                    else:
                        storage.replace(
                            self._folder / f"{key}.json", json.dumps(answer), durable=True
                        )
                        self.answers[key] = answer
        watch(1 - (len(waiting) + len(going)) / max(1, len(cases)))
        return failures
