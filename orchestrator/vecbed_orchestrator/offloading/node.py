"""The orchestrator node. It owns the view, the placement counters and the open cases."""

from typing import Final, final

from librt.vecs import vec
from mypy_extensions import i64, mypyc_attr

from vecbed_core.engine.runtime import Message, Runtime
from vecbed_core.engine.task_map import TaskMap
from vecbed_core.offloading.messages import Decision, Feedback, LoadReport, Request
from vecbed_core.offloading.task import CLOUD_CELLULAR, EDGE, LOCAL, Route, open_routes, route_code
from vecbed_core.offloading.world import OffloadingWorld
from vecbed_core.physical.job import ANY_VM, UNSET
from vecbed_core.physical.outcomes import MOBILITY, TESTBED_OVERLOAD
from vecbed_core.physical.road import UNCOVERED
from vecbed_orchestrator.base_policy import CompiledPolicy
from vecbed_orchestrator.node import Orchestrator, PendingDecision
from vecbed_orchestrator.offloading.guard import route_of
from vecbed_orchestrator.offloading.policy import (
    NO_OUTAGES,
    OffloadingPolicy,
    Outages,
    Outcome,
    Placement,
    Reach,
    View,
)
from vecbed_orchestrator.runners.inline import PolicyRunner


@final
@mypyc_attr(acyclic=True, free_list_len=1)
class _Routing(PendingDecision):
    def __init__(self, request: Request, view: View, answer_by_s: float) -> None:
        super().__init__(request, view.time_s, answer_by_s)
        self.task: Final = request.task
        self.view: Final = view
        self.route: Route | None = None

    def decide(self, policy: CompiledPolicy) -> None:
        assert isinstance(policy, OffloadingPolicy)
        self.route = policy.decide(self.task, self.view)

    def question(self) -> tuple[object, object]:
        return self.task, self.view

    def settle(self, who: str, answer: object) -> None:
        self.route = route_of(who, answer, self.view)

    def learn(self, policy: CompiledPolicy, feedback: Message) -> None:
        assert isinstance(policy, OffloadingPolicy)
        assert isinstance(feedback, Feedback)
        route = self.route
        if route is not None:
            policy.learn(
                Outcome(self.task, self.view, route, feedback.outcome, feedback.service_time_s)
            )


@final
class _Region:
    def __init__(self) -> None:
        self.utilisation_sum = 0.0  # over its RSUs
        self.outages = NO_OUTAGES
        self.edge_turns: i64 = 0
        self.cloud_turns: i64 = 0


@final
class OffloadingOrchestrator(Orchestrator):
    def __init__(self, runtime: Runtime, world: OffloadingWorld, runner: PolicyRunner) -> None:
        super().__init__(runtime, world)
        scenario = world.scenario
        self._world: Final = world
        self._runner: Final = runner
        self._routes: Final = open_routes(scenario)
        self._routes_in_a_gap: Final = self._routes[CLOUD_CELLULAR:]
        vms: list[int] = [site.server.vms for site in world.sites]
        numbers = [
            rsu * world.vms_per_rsu + vm for rsu, count in enumerate(vms) for vm in range(count)
        ]
        self._edge_vms: Final = vec[i64](numbers)
        self._cloud_vms: Final[i64] = scenario.cloud.vms
        self._edge_round_robin: Final[bool] = scenario.edge.placement == "round-robin"
        self._cloud_round_robin: Final[bool] = scenario.cloud.placement == "round-robin"
        self._learns_mobility: Final[bool] = scenario.control.teach_mobility
        self._reaches: Final[list[Reach]] = []
        for rsu in range(self.layout.rsus):
            ahead, behind = world.road.neighbours(rsu)
            rsus = tuple([(each, vms[each % len(vms)]) for each in (rsu, int(ahead), int(behind))])
            self._reaches.append(Reach(rsus, self._cloud_vms))
        self._reaches.append(Reach((), self._cloud_vms))  # at -1, for a vehicle in a gap
        self._no_rsu: Final = LoadReport(
            0, 1.0, world.task_timeout_s, world.task_timeout_s, 0.0, 0.0
        )
        # The latest report from each server, by address.
        no_report = LoadReport(0, 0.0, 0.0, 0.0, 0.0, 0.0)
        self._reports: Final = vec[LoadReport]([no_report] * self.layout.first_fleet)
        self._regions: Final = vec[_Region]([_Region() for _ in range(self.layout.regions)])
        self._cases: Final = TaskMap()

    def drained(self) -> bool:
        return self._cases.size == 0

    def receive(self, message: Message) -> None:
        if isinstance(message, Request):
            if not self.defer_if_paused(message, message.task.created_s):
                self._open(message)
        elif isinstance(message, Feedback):
            pending = self._cases.pop(message.task_id)
            if isinstance(pending, _Routing) and self._is_feedback(message.outcome):
                self._runner.submit_feedback(pending, message)
        elif isinstance(message, LoadReport):
            self._note(message)

    def answer(self, pending: PendingDecision) -> None:
        assert isinstance(pending, _Routing)
        request: Final = pending.request
        view: Final = pending.view
        if pending.route is None:
            self.runtime.discard(request)
            return
        route = route_code(pending.route)
        fleet = self.layout.fleet_address(pending.task.vehicle)
        decision = Decision(fleet, request.task_id, request.slip_s, request.lateness_s, route)
        decision.decision_s = request.waited_s + pending.decision_s
        decision.seen_edge_utilisation = view.edge_utilisation
        decision.seen_up_s, decision.seen_down_s = view.link_s(pending.route)
        named: Final = view.placement
        if named is not None and (named.rsu is not None or named.vm is not None):
            self._place_as_named(decision, named, pending.task.rsu)
        elif route == EDGE and pending.task.rsu != UNCOVERED:
            self._place_on_edge(decision, pending.task.rsu, view)
        elif route != EDGE and route != LOCAL:
            self._place_in_cloud(decision, self.layout.home_of(pending.task.vehicle))
        self.runtime.send(
            decision, view.time_s + pending.decision_s + self._world.control_latency_s
        )

    def _is_feedback(self, outcome: i64) -> bool:
        return outcome < TESTBED_OVERLOAD and (self._learns_mobility or outcome != MOBILITY)

    def _open(self, request: Request) -> None:
        layout: Final = self.layout
        task: Final = request.task
        region = layout.home_of(task.vehicle)
        cloud = self._reports[layout.cloud_address(region)]
        routes, rsu, ahead_load, behind_load = self._routes_in_a_gap, self._no_rsu, 1.0, 1.0
        if task.rsu != UNCOVERED:
            ahead, behind = self._world.road.neighbours(task.rsu)
            routes, rsu = self._routes, self._reports[layout.rsu_address(task.rsu)]
            ahead_load = self._reports[layout.rsu_address(ahead)].utilisation
            behind_load = self._reports[layout.rsu_address(behind)].utilisation
        view = View(
            self.now,
            routes,
            rsu.utilisation,
            max(0.0, self._regions[region].utilisation_sum) / float(layout.region_rsus),
            cloud.utilisation,
            rsu.radio_up_s,
            rsu.radio_down_s,
            cloud.wan_up_s,
            cloud.wan_down_s,
            cloud.radio_up_s,
            cloud.radio_down_s,
            self._reaches[task.rsu],
            ahead_load,
            behind_load,
            self._regions[region].outages,
        )
        pending = _Routing(request, view, task.created_s + self.answer_within_s)
        self._cases.add(task.id, pending)
        if self.now > pending.answer_by_s:
            self.answer(pending)
        else:
            self._runner.submit(self, pending)

    def _note(self, report: LoadReport) -> None:
        rsu = report.sender - self.layout.first_rsu
        if rsu >= 0:
            change = report.utilisation - self._reports[report.sender].utilisation
            self._regions[self.layout.region_of(rsu)].utilisation_sum += change
        if report.down != self._reports[report.sender].down:
            self._note_outage(report, rsu)
        self._reports[report.sender] = report

    def _note_outage(self, report: LoadReport, rsu: i64) -> None:
        if rsu < 0:
            region = self._regions[report.sender - self.layout.cloud_address(0)]
            region.outages = Outages(region.outages.rsus, report.down != 0)
        else:
            region = self._regions[self.layout.region_of(rsu)]
            rsus = {*region.outages.rsus} ^ {int(rsu)}
            region.outages = Outages(tuple(sorted(rsus)), region.outages.cloud)

    def _place_as_named(self, decision: Decision, named: Placement, own_rsu: i64) -> None:
        decision.vm = UNSET if named.vm is None else int(named.vm)
        if decision.route == EDGE:
            decision.fallback = own_rsu if named.rsu is None else int(named.rsu)
            first = decision.fallback * self._world.vms_per_rsu
            decision.vm = ANY_VM if named.vm is None else first + decision.vm

    def _place_on_edge(self, decision: Decision, rsu: i64, view: View) -> None:
        layout: Final = self.layout
        if self._edge_round_robin:
            number = layout.region_of(rsu)
            region = self._regions[number]
            first = number * layout.region_rsus * self._world.vms_per_rsu
            decision.vm = first + self._edge_vms[region.edge_turns % len(self._edge_vms)]
            region.edge_turns += 1
            return
        # An RSU knows nothing of its neighbours, so the decision names the one to fall back on.
        ahead, behind = self._world.road.neighbours(rsu)
        decision.fallback = ahead if view.ahead_utilisation <= view.behind_utilisation else behind

    def _place_in_cloud(self, decision: Decision, number: i64) -> None:
        if self._cloud_round_robin:
            region = self._regions[number]
            decision.vm = region.cloud_turns % self._cloud_vms
            region.cloud_turns += 1
