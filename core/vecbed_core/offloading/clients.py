"""The tasks of real clients: their ids, and what their vehicles tell the gateway of them."""

from typing import Any, Final

from mypy_extensions import mypyc_attr

from vecbed_core.physical.job import Job

# A client's tasks are numbered from here, beyond any of its vehicle's own. Ids stay below 2**53.
FIRST_NUMBER: Final = 1_000_000_000


def task_number(client: int, clients: int, count: int) -> int:
    """Of a client's task. `client` is its place in the scenario's list."""
    return FIRST_NUMBER + count * clients + client


def is_clients(task_id: int, vehicles: int) -> bool:
    return task_id // vehicles >= FIRST_NUMBER


def client_of(task_ids: Any, vehicles: int, clients: int) -> Any:
    """For an array of ids, each one's client's place counted from 1, or 0."""
    beyond = task_ids // vehicles - FIRST_NUMBER
    return (1 + beyond % clients) * (beyond >= 0)


@mypyc_attr(allow_interpreted_subclasses=True)
class Requester:
    """Stands for the client of one task."""

    def send(self, job: Job) -> bool:
        """The job is about to leave. False if no real service is on its route."""
        raise NotImplementedError

    def awaits_answer(self, job: Job) -> bool:
        """Whether the job has come back ahead of its answer's bytes. If so, send it again later."""
        raise NotImplementedError

    def ended(self, row: bytes) -> None:
        raise NotImplementedError
