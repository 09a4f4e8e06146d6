"""A worker process that never outlives the process that started it."""

import os
import signal
import threading
import time
from typing import Any


def executor(niceness: int = 0) -> Any:
    """Of one process on one thread. Shut it down with `kill_workers=True`."""
    import loky

    return loky.ProcessPoolExecutor(
        1,
        initializer=_follow_parent,
        initargs=(os.getpid(), niceness),
        env={"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1", "MKL_NUM_THREADS": "1"},
    )


def _follow_parent(parent: int, niceness: int) -> None:
    """The parent alone answers Ctrl-C, by ending its workers. If it is killed, they end too."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(1)
        os._exit(1)

    os.nice(niceness)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=watch, daemon=True).start()
