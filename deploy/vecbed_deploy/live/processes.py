"""Ending the processes of one run, and no others."""

import contextlib
import os

import psutil


def end_session(leader: int) -> None:
    """Kill every process in the session that `leader` began, except the caller."""
    for _ in range(5):  # one of them may start another before it dies
        members = []
        for pid in psutil.pids():
            with contextlib.suppress(OSError, psutil.Error):
                if pid != os.getpid() and os.getsid(pid) == leader:
                    members.append(psutil.Process(pid))
                    members[-1].kill()
        if not members:
            return
        psutil.wait_procs(members, timeout=0.5)
