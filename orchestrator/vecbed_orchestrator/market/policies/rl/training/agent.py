"""Stable-Baselines3's PPO, trained either on real arrivals or inside a learned model."""

from collections.abc import Generator, Iterable
from typing import Any

import numpy as np
import torch
from gymnasium.spaces import Box
from stable_baselines3 import PPO
from stable_baselines3.common.buffers import RolloutBuffer
from stable_baselines3.common.logger import Logger
from stable_baselines3.common.vec_env import VecEnv

from vecbed_core.arrays import Array
from vecbed_orchestrator.market.policies.rl.actor import ACTIONS
from vecbed_orchestrator.market.policies.rl.training.experience import Experience

CELLS = 128  # simulated side by side
_ROLLOUT = 64  # arrivals in each of them between updates
_MODEL_BASED_RATE = 3e-3


def staged(stage: str, progress: Iterable[float]) -> Generator[tuple[str, float]]:
    return ((stage, done) for done in progress)


class LearnedMarket:
    """`CELLS` cells in a learned model. `seen` is what the actor sees of each one's arrival."""

    seen: Array

    def __init__(self, data: Experience) -> None:
        self.data = data
        self.rng = np.random.default_rng(data.setup.seed % 2**64)

    def play(self, actions: Array) -> Array:
        """Make the offers, go on to the next arrivals, and return the rewards."""
        raise NotImplementedError


def _reward_scale(data: Experience, discount: float) -> float:
    """Brings returns near 1, whatever the currency."""
    return float(np.sqrt(np.mean(data.revenue**2) / max(1e-3, 1 - discount)) or 1)


class _Environment(VecEnv):
    """Episodes never end."""

    world: LearnedMarket
    scale: float

    def __init__(self, inputs: int) -> None:
        super().__init__(CELLS, Box(-np.inf, np.inf, (inputs,)), Box(-1, 1, (ACTIONS,)))

    def reset(self) -> Array:
        return self.world.seen

    def step_async(self, actions: Array) -> None:
        self._actions = actions

    def step_wait(self) -> tuple[Array, Array, Array, list[dict[str, Any]]]:
        rewards = self.world.play(self._actions) / self.scale
        return self.world.seen, rewards, np.zeros(CELLS, bool), [{}] * CELLS

    def get_attr(self, *arguments: Any, **options: Any) -> list[Any]:
        return [None] * CELLS

    def close(self) -> None:
        pass

    def _unused(self, *arguments: Any, **options: Any) -> Any:
        raise NotImplementedError

    set_attr = env_method = env_is_wrapped = _unused


class Agent:
    def __init__(self, inputs: int, discount: float, seed: int, model_based: bool) -> None:
        self._environment = _Environment(inputs)
        self._scale = 0.0
        self._rate = _MODEL_BASED_RATE if model_based else 3e-4
        # Simulated arrivals are cheap, so each is used less and the steps are larger.
        self._ppo = PPO(
            "MlpPolicy",
            self._environment,
            learning_rate=lambda _: self._rate,
            n_steps=_ROLLOUT,
            batch_size=2048 if model_based else 256,
            n_epochs=4 if model_based else 10,
            gamma=discount,
            policy_kwargs={"net_arch": [32, 32], "log_std_init": -0.7},
            seed=seed % 2**32,
            device="cpu",
        )
        self._ppo.set_logger(Logger(None, []))

    def network(self) -> dict[str, Any]:
        """In the form that `Actor` takes."""
        policy = self._ppo.policy
        modules = [*policy.mlp_extractor.policy_net, policy.action_net]
        layers = [
            torch.column_stack([module.weight, module.bias]).tolist()
            for module in modules
            if isinstance(module, torch.nn.Linear)
        ]
        return {"layers": layers, "spreads": policy.log_std.exp().tolist()}

    def learn_inside(self, world: LearnedMarket, steps: int) -> Generator[tuple[str, float]]:
        self._environment.world = world
        self._environment.scale = _reward_scale(world.data, self._ppo.gamma)
        rounds = -(-steps // (CELLS * _ROLLOUT))
        for done in range(rounds):
            self._rate = _MODEL_BASED_RATE * (1 - done / rounds)
            self._ppo.learn(CELLS * _ROLLOUT, reset_num_timesteps=not done, log_interval=10**9)
            yield "Training PPO in the model", (done + 1) / rounds

    def learn_from(self, data: Experience) -> None:
        """One update. A blocked arrival is a step too, on which no action has any effect."""
        ppo, count = self._ppo, len(data.seen)
        self._scale = self._scale or _reward_scale(data, ppo.gamma)
        seen = torch.as_tensor(data.seen, dtype=torch.float32)
        with torch.no_grad():
            unused = ppo.policy(seen)[0]
            taken = torch.as_tensor(data.actions, dtype=torch.float32)
            actions = torch.where(taken.isnan(), unused, taken)
            values, log_chances, _ = ppo.policy.evaluate_actions(seen, actions)
        values = values[:, 0]
        # Where a cell's arrivals break off, its last state stands in for the next.
        rewards = data.revenue / self._scale + ppo.gamma * values.numpy() * ~data.continues
        spaces = ppo.observation_space, ppo.action_space
        buffer = RolloutBuffer(count, *spaces, "cpu", ppo.gae_lambda, ppo.gamma)
        buffer.observations[:, 0], buffer.actions[:, 0] = data.seen, actions.numpy()
        buffer.rewards[:, 0], buffer.episode_starts[:, 0] = rewards, ~np.roll(data.continues, 1)
        buffer.values[:, 0], buffer.log_probs[:, 0] = values.numpy(), log_chances.numpy()
        buffer.full = True
        buffer.compute_returns_and_advantage(torch.zeros(1), np.ones(1))
        ppo.rollout_buffer = buffer
        ppo.train()
