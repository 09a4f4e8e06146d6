"""Gymnasium environments, over the same nodes as any run, on the virtual clock.

A step answers one request. Its outcome comes many steps later, so a step's reward is that of the
outcomes which came in since the step before, and `info["settled"]` says whose they are.
"""

import os
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from vecbed.resolving import overrides_of, resolved, seconds
from vecbed.summary import new_tally, summarise
from vecbed.task_table import unpack
from vecbed.virtual import assembled
from vecbed_core import scenario_file
from vecbed_core.errors import InputError
from vecbed_core.market.scenario import Market
from vecbed_core.market.terms import Arrival, Offer
from vecbed_core.offloading import Offloading
from vecbed_core.task import Route, Task
from vecbed_orchestrator import catalogue
from vecbed_orchestrator.desk import Asker, Case, Desk, Native
from vecbed_orchestrator.guard import Guarded, GuardedPricing
from vecbed_orchestrator.market.policies.actor import observe
from vecbed_orchestrator.market.policy import MarketView, Reply
from vecbed_orchestrator.policy import Outcome, View
from vecbed_orchestrator.user_policy import AnyPolicy, Policy, PricingPolicy

try:
    import gymnasium
    from gymnasium.spaces import Box, Discrete
except ModuleNotFoundError:
    raise ModuleNotFoundError("vecbed.gym needs Gymnasium: pip install gymnasium") from None

type Observation = NDArray[np.float32]
type Agent = Callable[[Observation], Any]
_MOST = 100.0  # of any part of an observation
_STEPS_PER_TALLY = 8192


class _Router(Policy):
    """What an offloading agent sees and does, and what it earns."""

    def __init__(self, scenario: Offloading, agent: Agent | None) -> None:
        self.settled: list[tuple[int, float]] = []
        self._agent = agent
        apps = list(scenario.apps.values())
        self._one_hots = np.eye(len(apps)).tolist()
        sizes = zip(*((app.input_kb, app.output_kb, app.length_mi) for app in apps), strict=True)
        self._units = [max(column) or 1.0 for column in sizes]
        self._routes = dict(enumerate(catalogue.setup_of(scenario).routes))
        self.spaces = Box(0, _MOST, (len(apps) + 12,)), Discrete(len(self._routes))

    def observe(self, task: Task, view: View) -> Observation:
        (input_kb, output_kb, length_mi), deadline_s = self._units, task.deadline_s
        seen = [
            *self._one_hots[task.profile.index],
            task.input_kb / input_kb,
            task.output_kb / output_kb,
            task.length_mi / length_mi,
            view.rsu_utilisation,
            view.edge_utilisation,
            view.cloud_utilisation,
            view.wlan_up_s / deadline_s,
            view.wlan_down_s / deadline_s,
            view.wan_up_s / deadline_s,
            view.wan_down_s / deadline_s,
            view.cellular_up_s / deadline_s,
            view.cellular_down_s / deadline_s,
        ]
        return np.array(seen if max(seen) <= _MOST else np.minimum(seen, _MOST), np.float32)

    def answer(self, action: Any) -> Route:
        route = self._routes.get(action.item() if isinstance(action, np.ndarray) else action)
        if route is None:
            raise InputError(f"an action is 0 to {len(self._routes) - 1}, got {action!r:.40}.")
        return route

    def decide(self, task: Task, view: View) -> Route:
        assert self._agent is not None
        return self.answer(self._agent(self.observe(task, view)))

    def learn(self, outcome: Outcome) -> None:
        if isinstance(step := outcome.view.note, int):
            self.settled.append((step, outcome.qoe_pct / 100))


class _Seller(PricingPolicy):
    """The same for a pricing agent, which sees what the pricing paper's do."""

    def __init__(self, scenario: Market, agent: Agent | None) -> None:
        self.settled: list[tuple[int, float]] = []
        self._agent = agent
        self._setup = catalogue.market_setup_of(scenario)
        self._apps = len(scenario.apps)
        self.spaces = Box(-_MOST, _MOST, (self._apps + 3,)), Box(-1, 1, (3,))

    def observe(self, arrival: Arrival, view: MarketView) -> Observation:
        return np.frombuffer(bytes(observe(arrival, view, self._apps))).astype(np.float32)

    def answer(self, action: Any) -> Offer:
        values = np.asarray(action, float).ravel().tolist()
        if len(values) != 3 or sum(values) != sum(values):
            raise InputError(f"an action is three numbers from -1 to 1, got {action!r:.60}.")
        return self._setup.between(*[min(1.0, max(0.0, 0.5 * (value + 1))) for value in values])

    def offer(self, arrival: Arrival, view: MarketView) -> Offer:
        assert self._agent is not None
        return self.answer(self._agent(self.observe(arrival, view)))

    def learn(self, reply: Reply) -> None:
        if isinstance(step := reply.view.note, int):
            self.settled.append((step, reply.revenue))


class _Counter(Desk):
    """Stops the clock at each request, and leaves it for the agent."""

    case: Case | None = None

    def ask(self, asker: Asker, case: Case) -> None:
        self.asker, self.case = asker, case
        asker.runtime.paused = True


class _Environment(gymnasium.Env[Observation, Any]):
    _kind: str
    _preset: str
    _face: Callable[[Any, Agent | None], Any]
    _guard: Callable[[Any], Native]
    _view: Any

    def __init__(
        self,
        scenario: str | os.PathLike[str] | Mapping[str, Any] | None = None,
        *,
        vehicles: int | None = None,
        duration: str | float | None = None,
        arrivals: int | None = None,
        set: Mapping[str, object] | None = None,
        render_mode: str | None = None,
    ) -> None:
        """The arguments are those of `vecbed.run`. An episode is one run, warm-up included."""
        if render_mode is not None:
            # A TypeError, on which Stable-Baselines3 makes the environment again with no mode.
            raise TypeError("render_mode: there is nothing to draw, so it must be None.")
        chosen = {"vehicles": vehicles, "duration": seconds(duration), "arrivals": arrivals}
        chosen |= {"clock": "virtual", "warmup": 0, "policy": "agent"}
        self._base = scenario_file.load(scenario or self._preset, overrides_of(set, chosen))
        if self._base.kind != self._kind:
            raise InputError(f"{type(self).__name__} needs a scenario of the kind {self._kind}.")
        self._policy = self._face(self._base, None)
        self.observation_space, self.action_space = self._policy.spaces
        self._desk = _Counter(Native())

    def policy(self, agent: Agent) -> AnyPolicy:
        """A policy for `vecbed.run`, on either clock, that acts as `agent(observation)` says."""
        policy: AnyPolicy = self._face(self._base, agent)
        return policy

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        """With a seed, the episode has the tasks of a run with that seed."""
        super().reset(seed=seed)
        seed = int(self.np_random.integers(2**62)) if seed is None else seed
        self._scenario = resolved(self._base.model_copy(update={"seed": seed}))
        self._policy.settled = []
        self._desk = _Counter(self._guard(self._policy))
        self._runtime, self._nodes = assembled(self._scenario, self._desk)
        self._tally, self._steps = new_tally(self._scenario), 0
        self._runtime.start()
        if not self._to_next_request():
            raise InputError("no request is made in so short an episode. Lengthen its duration.")
        return self._observe(), self._info()

    def step(self, action: Any) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        desk, policy = self._desk, self._policy
        if (case := desk.case) is None:
            raise gymnasium.error.ResetNeeded("no episode is going: call reset().")
        case.settle("the agent", policy.answer(action))
        self._view.note = self._steps
        self._steps += 1
        desk.case = None
        desk.asker.answer(case)
        going = self._to_next_request()
        settled, policy.settled = policy.settled, []
        info = self._info()
        info["settled"] = settled
        if not going or not self._steps % _STEPS_PER_TALLY:
            self._count()
        if not going:
            info["summary"] = summarise(
                self._scenario, self._tally, self._scenario.duration_s, None
            )
        reward = 0.0
        for _, earned in settled:
            reward += earned
        return self._observe(), reward, False, not going, info

    def _to_next_request(self) -> bool:
        runtime, until_s = self._runtime, self._scenario.duration_s
        while self._desk.case is None:
            runtime.paused = False
            if runtime.advance(until_s, 10**9) and self._nodes.drained():
                return False
            until_s += max(1.0, until_s - self._scenario.duration_s)
        self._subject, self._view = self._desk.case.question()
        return True

    def _info(self) -> dict[str, Any]:
        if self._base.road.trace is None or not isinstance(self._view, View):
            return {}
        routes = range(self._policy.spaces[1].n)
        return {"action_mask": np.array([each in self._view.routes for each in routes], np.int8)}

    def _observe(self) -> Observation:
        seen: Observation = self._policy.observe(self._subject, self._view)
        return seen

    def _count(self) -> None:
        progress = self._nodes.progress(False)
        self._tally.add(progress)
        self._tally.add_rows(unpack(progress.rows, self._scenario))


class OffloadingEnv(_Environment):
    """An action is a route, and a task earns its QoE, from 0 to 1."""

    _kind, _preset, _face, _guard = "offloading", "highway", _Router, Guarded


class PricingEnv(_Environment):
    """An action is compute, bandwidth and price, each from -1 (least) to 1. A sale earns $."""

    _kind, _preset, _face, _guard = "market", "cell-v", _Seller, GuardedPricing


gymnasium.register("vecbed/Offloading-v0", f"{__name__}:OffloadingEnv")
gymnasium.register("vecbed/Pricing-v0", f"{__name__}:PricingEnv")
