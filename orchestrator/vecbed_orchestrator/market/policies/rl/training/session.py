"""What a `Trainer` calls in its worker process. A long training is taken a piece at a time."""

from collections.abc import Generator
from typing import Any

import torch

from vecbed_orchestrator.market.policies.rl.training import adrap, mb_ppo
from vecbed_orchestrator.market.policies.rl.training.agent import Agent
from vecbed_orchestrator.market.policies.rl.training.experience import Experience
from vecbed_orchestrator.market.policy import MarketSetup

_state: dict[str, Any] = {}


def start(name: str, setup: MarketSetup, options: dict[str, float]) -> dict[str, Any]:
    torch.set_num_threads(1)
    agent = Agent(len(setup.apps) + 3, options["discount"], setup.seed, name != "ppo")
    _state.update(name=name, setup=setup, options=options, agent=agent)
    return agent.network()


def train(batch: bytes) -> tuple[str, float] | dict[str, Any]:
    _state["training"] = _training(Experience(batch, _state["setup"]))
    return go_on()


def go_on() -> tuple[str, float] | dict[str, Any]:
    """A stage and how much of it is done; or, at the end, the actor."""
    agent: Agent = _state["agent"]
    training: Generator[tuple[str, float]] = _state["training"]
    return next(training, None) or agent.network()


def _training(experience: Experience) -> Generator[tuple[str, float]]:
    agent, options = _state["agent"], _state["options"]
    if _state["name"] == "ppo":
        agent.learn_from(experience)
    elif options["steps"]:
        fit = adrap.fit if _state["name"] == "adrap" else mb_ppo.fit
        world = yield from fit(experience, options)
        yield from agent.learn_inside(world, int(options["steps"]))
