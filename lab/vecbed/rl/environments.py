"""Gymnasium environments, over the same nodes as any run, on the virtual clock.

A step answers one request. Its outcome comes many steps later, so a step's reward is that of the
outcomes which came in since the step before, and `info["settled"]` says whose they are.
"""

import os
from collections.abc import Callable, Mapping
from typing import Any

import gymnasium
import numpy as np
from gymnasium.spaces import Box, Discrete
from numpy.typing import NDArray

from vecbed.inputs import scenario_file
from vecbed.results.summary import new_aggregator, summarise
from vecbed.results.task_table import unpack
from vecbed.running.resolve import overrides_of, resolved, seconds
from vecbed_core.errors import InputError
from vecbed_core.market.config import MarketScenario
from vecbed_core.market.terms import Arrival, Offer
from vecbed_core.offloading.config import OffloadingScenario
from vecbed_core.offloading.task import Route, Task
from vecbed_deploy.virtual import assembled
from vecbed_orchestrator.base_policy import CompiledPolicy
from vecbed_orchestrator.loading import registry
from vecbed_orchestrator.loading.user_code import AnyPolicy
from vecbed_orchestrator.market.policies.rl.actor import observe
from vecbed_orchestrator.market.policy import MarketSetup, MarketView, Reply
from vecbed_orchestrator.market.user_policy import PricingPolicy
from vecbed_orchestrator.node import Orchestrator, PendingDecision
from vecbed_orchestrator.offloading.policy import Outcome, View
from vecbed_orchestrator.offloading.user_policy import Policy
from vecbed_orchestrator.runners.inline import PolicyRunner

type Observation = NDArray[np.float32]
type Agent = Callable[[Observation], Any]
_MOST = 100.0  # of any part of an observation
_STEPS_PER_AGGREGATION = 8192


class _OffloadingAdapter(Policy):
    """What an offloading agent sees and does, and what it earns."""

    def __init__(self, scenario: OffloadingScenario, agent: Agent | None) -> None:
        self.settled: list[tuple[int, float]] = []
        self._agent = agent
        apps = list(scenario.apps.values())
        self._one_hots = np.eye(len(apps)).tolist()
        sizes = zip(*((app.input_kb, app.output_kb, app.length_mi) for app in apps), strict=True)
        self._units = [max(column) or 1.0 for column in sizes]
        self._routes: dict[int, Route] = dict(enumerate(registry.setup_of(scenario).routes))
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


class _PricingAdapter(PricingPolicy):
    """The same for a pricing agent, which sees what the pricing paper's do."""

    def __init__(self, scenario: MarketScenario, agent: Agent | None) -> None:
        self.settled: list[tuple[int, float]] = []
        self._agent = agent
        self._setup: MarketSetup = registry.setup_of(scenario)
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


class _SteppedRunner(PolicyRunner):
    """Stops the clock at each request, and leaves it for the agent."""

    pending: PendingDecision | None = None

    def submit(self, orchestrator: Orchestrator, pending: PendingDecision) -> None:
        self.orchestrator, self.pending = orchestrator, pending
        orchestrator.runtime.paused = True


class _Environment(gymnasium.Env[Observation, Any]):
    _kind: str
    _preset: str
    _adapter: Callable[[Any, Agent | None], Any]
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
        self._policy = self._adapter(self._base, None)
        self.observation_space, self.action_space = self._policy.spaces
        self._runner = _SteppedRunner(CompiledPolicy())

    def policy(self, agent: Agent) -> AnyPolicy:
        """A policy for `vecbed.run`, on either clock, that acts as `agent(observation)` says."""
        policy: AnyPolicy = self._adapter(self._base, agent)
        return policy

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Observation, dict[str, Any]]:
        """With a seed, the episode has the tasks of a run with that seed."""
        super().reset(seed=seed)
        seed = int(self.np_random.integers(2**62)) if seed is None else seed
        self._scenario = resolved(self._base.model_copy(update={"seed": seed}))
        self._policy.settled = []
        self._runner = _SteppedRunner(registry.POLICY_KINDS[self._kind].guard(self._policy))
        self._runtime, self._nodes = assembled(self._scenario, self._runner)
        self._aggregator, self._steps = new_aggregator(self._scenario), 0
        self._runtime.start()
        if not self._to_next_request():
            raise InputError("no request is made in so short an episode. Lengthen its duration.")
        return self._observe(), self._info()

    def step(self, action: Any) -> tuple[Observation, float, bool, bool, dict[str, Any]]:
        runner, policy = self._runner, self._policy
        if (pending := runner.pending) is None:
            raise gymnasium.error.ResetNeeded("no episode is going: call reset().")
        pending.settle("the agent", policy.answer(action))
        self._view.note = self._steps
        self._steps += 1
        runner.pending = None
        runner.orchestrator.answer(pending)
        going = self._to_next_request()
        settled, policy.settled = policy.settled, []
        info = self._info()
        info["settled"] = settled
        if not going or not self._steps % _STEPS_PER_AGGREGATION:
            self._count()
        if not going:
            info["summary"] = summarise(
                self._scenario, self._aggregator, self._scenario.duration_s, None
            )
        reward = 0.0
        for _, earned in settled:
            reward += earned
        return self._observe(), reward, False, not going, info

    def _to_next_request(self) -> bool:
        runtime, until_s = self._runtime, self._scenario.duration_s
        while self._runner.pending is None:
            runtime.paused = False
            if runtime.advance(until_s, 10**9) and self._nodes.drained():
                return False
            until_s += max(1.0, until_s - self._scenario.duration_s)
        self._subject, self._view = self._runner.pending.question()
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
        self._aggregator.add(progress)
        self._aggregator.add_rows(unpack(progress.rows, self._scenario))


class OffloadingEnv(_Environment):
    """An action is a route, and a task earns its QoE, from 0 to 1."""

    _kind, _preset, _adapter = "offloading", "highway", _OffloadingAdapter


class PricingEnv(_Environment):
    """An action is compute, bandwidth and price, each from -1 (least) to 1. A sale earns $."""

    _kind, _preset, _adapter = "market", "cell-v", _PricingAdapter
