"""The built-in policies by name. To add one, write its file in `policies/` and list it here."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from vecbed_orchestrator.desk import Native
from vecbed_orchestrator.market.coach import DEFAULTS
from vecbed_orchestrator.market.policies.fixed_price import FixedPrice
from vecbed_orchestrator.market.policies.learner import Learner
from vecbed_orchestrator.market.policies.mrok import Mrok
from vecbed_orchestrator.market.policies.random_offer import RandomOffer
from vecbed_orchestrator.market.policies.thompson import Thompson
from vecbed_orchestrator.policies.fixed import Fixed
from vecbed_orchestrator.policies.game_theory import GameTheory
from vecbed_orchestrator.policies.least_delay import LeastDelay
from vecbed_orchestrator.policies.mab import Mab
from vecbed_orchestrator.policies.ml_based import MlBased
from vecbed_orchestrator.policies.predictive import Predictive
from vecbed_orchestrator.policies.random import Random
from vecbed_orchestrator.policies.sgd import Sgd
from vecbed_orchestrator.policies.softmax import Softmax
from vecbed_orchestrator.policies.stream import Stream
from vecbed_orchestrator.policies.toll import Toll
from vecbed_orchestrator.policies.ucb import Ucb


@dataclass(frozen=True)
class BuiltIn:
    make: Callable[..., Native]
    about: str
    options: tuple[str, ...] = ()


def _learner(name: str, about: str) -> BuiltIn:
    return BuiltIn(partial(Learner, name), about, ("model", *DEFAULTS[name]))


_OFFLOADING = {
    "toll": BuiltIn(Toll, "The best expected QoE net of learned congestion prices."),
    "random": BuiltIn(Random, "Any open route, by chance."),
    "fixed": BuiltIn(Fixed, "Fixed route probabilities for each app.", ("probabilities",)),
    "least-delay": BuiltIn(LeastDelay, "The route that looks quickest now."),
    "ucb": BuiltIn(partial(Ucb, False), "One UCB1 bandit for all apps."),
    "ucb-app": BuiltIn(partial(Ucb, True), "One UCB1 bandit for each app."),
    "softmax": BuiltIn(partial(Softmax, False), "One soft-max bandit.", ("temperature",)),
    "softmax-app": BuiltIn(partial(Softmax, True), "One for each app.", ("temperature",)),
    "sgd-arm": BuiltIn(partial(Sgd, False), "A delay model for each route.", ("batch",)),
    "sgd-app": BuiltIn(partial(Sgd, True), "One for each route and app.", ("batch",)),
    "mab": BuiltIn(Mab, "EdgeCloudSim's bandit, which sorts tasks by length."),
    "game-theory": BuiltIn(GameTheory, "EdgeCloudSim's best response of each vehicle."),
    "predictive": BuiltIn(Predictive, "EdgeCloudSim's rule: avoid routes that just failed."),
    "ml-based": BuiltIn(MlBased, "Offline models of success and delay.", ("model",)),
    "stream": BuiltIn(Stream, "Online classifiers of success.", ("learner", "exploration")),
}
_ALLOCATION = "compute", "bandwidth"
_MARKET = {
    "thompson": BuiltIn(Thompson, "Learns demand online, net of a rent on capacity.", ("model",)),
    "fixed-price": BuiltIn(FixedPrice, "One offer for all.", (*_ALLOCATION, "price")),
    "random-offer": BuiltIn(RandomOffer, "Any offer, by chance."),
    "mrok": BuiltIn(Mrok, "A price that rises with load.", (*_ALLOCATION, "lowest", "highest")),
    "ppo": _learner("ppo", "Model-free reinforcement learning."),
    "mb-ppo": _learner("mb-ppo", "PPO in a learned model of state and reward."),
    "adrap": _learner("adrap", "PPO in a learned model of acceptance and hold time."),
}
BY_KIND = {"offloading": _OFFLOADING, "market": _MARKET}
BUILT_IN = _OFFLOADING | _MARKET
