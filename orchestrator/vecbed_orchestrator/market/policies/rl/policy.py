"""`ppo`, `mb-ppo` and `adrap` as they run: they gather experience, and serve the latest actor.

`ppo` learns from each batch of its own offers. The other two make random offers for one batch,
learn a model of the market from it, and then serve the actor that was trained inside the model.
Given a saved `model`, each serves it and learns nothing. `training/` has the training.
"""

from array import array
from collections.abc import Callable
from functools import partial
from math import nan
from typing import Any, Final, final

from librt.vecs import vec

from vecbed_core.errors import InputError
from vecbed_core.market.terms import Arrival, Offer
from vecbed_orchestrator import saved_models
from vecbed_orchestrator.built_in import BuiltIn
from vecbed_orchestrator.market.policies.random_offer import RandomOffer
from vecbed_orchestrator.market.policies.rl.actor import ACTIONS, Actor, observe
from vecbed_orchestrator.market.policies.rl.trainer import COLUMNS, DEFAULTS, Trainer
from vecbed_orchestrator.market.policy import MarketPolicy, MarketSetup, MarketView, Reply

_HELD: Final = COLUMNS.index("held_s")


@final
class RlPolicy(MarketPolicy):
    def __init__(self, name: str, model: Any = None, **options: object) -> None:
        self.trainer: Final = Trainer(name, options, model is None)
        self._name: Final = name
        self._model: Final = model
        self._learning: bool = model is None
        self._actor: Actor | None = None
        self._explorer: Final = RandomOffer()
        self._batch = array("d")
        self._running: Final[dict[int, int]] = {}  # where each unreleased sale is in the batch

    def prepare(self, setup: MarketSetup) -> None:
        self._setup = setup
        self._explorer.prepare(setup)
        self._apps = [app.name for app in setup.apps]
        self._ranges = setup  # what an action's -1 and 1 stand for
        if self._model is None:
            return
        with saved_models.reading(self._name, self._model):
            if self._model["apps"] != self._apps:
                raise InputError(f"model: it was trained for the apps {self._model['apps']!r:.80}.")
            least, most = (
                Offer(*saved_models.numbers(end, ACTIONS)) for end in self._model["offers"]
            )
            self._ranges = MarketSetup([], 0, 0.0, 0.0, least, most, 0, setup.draws)
            self._adopt(self._model["actor"])

    def report_training_to(self, watch: Callable[[str, float], None]) -> None:
        self.trainer.watch = watch

    def begin(self, may_wait: bool) -> None:
        if self._learning:
            untrained = self.trainer.start(self._setup, may_wait)
            if self._name == "ppo":
                self._adopt(untrained)

    def offer(self, arrival: Arrival, view: MarketView) -> Offer:
        if self.trainer.busy:
            self._adopt(self.trainer.poll())
        actor, setup = self._actor, self._setup
        if actor is None:
            return self._explorer.offer(arrival, view)
        action = actor.act(observe(arrival, view, len(self._apps)))
        if self._learning and self._name == "ppo":
            for i in range(ACTIONS):
                action[i] += actor.spreads[i] * setup.draws.normal(arrival.id, i)
            view.note = [action[0], action[1], action[2]]
        return self._ranges.between(_share(action, 0), _share(action, 1), _share(action, 2))

    def learn(self, reply: Reply) -> None:
        if not self._learning or self.trainer.busy:
            return
        arrival, view, offer = reply.arrival, reply.view, reply.offer
        sent = offer if reply.answered and offer is not None else Offer(nan, nan, nan)
        if reply.accepted:
            self._running[arrival.id] = len(self._batch)
        row = [float(arrival.rsu), view.time_s, arrival.work_gi, reply.revenue, nan]
        row += [sent.compute_gips, sent.bandwidth_mhz, sent.price]
        row += view.note if isinstance(view.note, list) else [nan] * ACTIONS
        self._batch.fromlist(row)
        self._batch.frombytes(bytes(observe(arrival, view, len(self._apps))))
        if len(self._batch) >= self.trainer.samples * (len(COLUMNS) + len(self._apps) + 3):
            batch, self._batch = self._batch.tobytes(), array("d")
            self._running.clear()
            self._learning = self._name == "ppo"
            self._adopt(self.trainer.train(batch))

    def release(self, reply: Reply, held_s: float) -> None:
        at = self._running.pop(reply.arrival.id, -1)
        if at >= 0:
            self._batch[at + _HELD] = held_s

    def finish(self) -> None:
        self.trainer.stop()

    def model(self) -> dict[str, Any]:
        if self._actor is None:
            raise InputError(f"{self._name} needs {self.trainer.samples:,} arrivals to learn from.")
        ends = self._ranges.least, self._ranges.most
        offers = [[end.compute_gips, end.bandwidth_mhz, end.price] for end in ends]
        content = {"apps": self._apps, "offers": offers, "actor": self._actor.network}
        return saved_models.stamped(self._name, content)

    def _adopt(self, network: Any) -> None:
        if network is not None:
            self._actor = Actor(network, len(self._apps) + 3)


def _share(action: vec[float], index: int) -> float:
    return min(1.0, max(0.0, 0.5 * (action[index] + 1.0)))


NAMES: Final = {
    name: BuiltIn(partial(RlPolicy, name), about, ("model", *DEFAULTS[name]))
    for name, about in [
        ("ppo", "Model-free reinforcement learning."),
        ("mb-ppo", "PPO in a learned model of state and reward."),
        ("adrap", "PPO in a learned model of acceptance and hold time."),
    ]
}
