"""Makes a job's compute stage a call to a real service, and keeps a row of each call."""

from collections.abc import Callable
from functools import partial
from time import monotonic

from vecbed_core.engine.rows import RowWriter
from vecbed_core.offloading import calls
from vecbed_core.offloading.clients import is_clients
from vecbed_core.offloading.services import TIERS
from vecbed_core.physical.compute.processor import Executor, Run
from vecbed_core.physical.job import Job
from vecbed_core.physical.outcomes import SERVICE_ERROR, SUCCESS, TESTBED_OVERLOAD
from vecbed_services.real.bodies import Message, why_failed
from vecbed_services.real.courier import Courier
from vecbed_services.real.service import Call, Service
from vecbed_services.transport.live_runtime import LiveRuntime

_MOST_LINES = 100  # in the log, from one host

type Payloads = Callable[[Job, str], Message]  # a simulated task's request, in a protocol


class CallTable:
    """One host's calls: those under way, and the rows and log lines of those that have ended."""

    def __init__(self, runtime: LiveRuntime, courier: Courier) -> None:
        self.runtime = runtime
        self.courier = courier
        self.rows = RowWriter()
        self.log: list[str] = []
        self.under_way: dict[Run, Call] = {}
        self.awaiting_request: dict[int, Callable[[], None]] = {}  # by task
        self._logged: set[tuple[str, str]] = set()
        courier.on_request = lambda task_id: self.awaiting_request.pop(task_id, lambda: None)()

    def note_error(self, who: str, answer: Message) -> None:
        """Once for each kind."""
        why = why_failed(answer.head)
        kind = who, why[:20]
        if kind not in self._logged and len(self._logged) < _MOST_LINES:
            self._logged.add(kind)
            self.log.append(f"The service of {who} failed a call: {why}")


class RealExecutor(Executor):
    def __init__(
        self,
        slowdown: float,
        timeout_s: float,
        place: tuple[str, str, int],
        service: Service,
        payloads: Payloads,
        table: CallTable,
    ) -> None:
        """`place` is the app's name, the tier and the RSU's number."""
        super().__init__(slowdown, timeout_s)
        self._app, self._tier, self._rsu = place
        self._service = service
        self._payloads = payloads
        self._table = table

    def start(self, run: Run) -> None:
        table, task_id = self._table, run.job.task_id
        from_client = is_clients(task_id, table.runtime.layout.vehicles)
        if from_client:
            request = table.courier.take_request(task_id)
        else:
            request = self._payloads(run.job, self._service.protocol)
        if request is None:
            table.awaiting_request[task_id] = partial(self.start, run)
        elif request.head.is_shed:
            run.fail(0.0, TESTBED_OVERLOAD)
        else:
            late_s = table.runtime.lateness_s(run.job.entered_s)
            run.job.lateness_s = max(run.job.lateness_s, late_s)
            table.under_way[run] = call = Call(request, from_client, partial(self._ended, run))
            self._service.start(call)

    def forget(self, run: Run) -> None:
        self._table.awaiting_request.pop(run.job.task_id, None)
        if (call := self._table.under_way.pop(run, None)) is not None:
            call.cancel()
            self._record(run, call, calls.CUT_OFF, -1, monotonic() - call.started_s)

    def _ended(self, run: Run, answer: Message, took_s: float) -> None:
        if (call := self._table.under_way.pop(run, None)) is None:
            return
        head, ending = answer.head, calls.OK
        if head.is_error:
            ending = calls.ERROR_STATUS if head.protocol else calls.NO_ANSWER
            self._table.note_error(f"{self._app} at {self._tier}", answer)
        self._record(run, call, ending, head.status if head.protocol else -1, took_s)
        if head.is_shed:
            run.fail(took_s, TESTBED_OVERLOAD)
            return
        if call.is_clients:
            self._table.courier.send_answer(run.job.task_id, answer)
        if ending == calls.NO_ANSWER:
            run.fail(took_s, SERVICE_ERROR)
        else:
            run.answer(took_s, SERVICE_ERROR if head.is_error else SUCCESS)

    def _record(self, run: Run, call: Call, ending: int, status: int, took_s: float) -> None:
        del call.cancel  # it refers to the call, whose bodies should not wait for the collector
        runtime, has_answer = self._table.runtime, ending in (calls.OK, calls.ERROR_STATUS)
        run.job.output_kb = has_answer * call.answer_bytes / 1000
        started_s, tier = call.started_s - runtime.epoch_s, TIERS.index(self._tier)
        rows = self._table.rows
        calls.write_call(rows, run.job, tier, self._rsu, ending, status, started_s, took_s)
