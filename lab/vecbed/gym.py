"""Importing this registers vecbed's Gymnasium environments."""

try:
    import gymnasium
except ModuleNotFoundError:
    raise ModuleNotFoundError("vecbed.gym needs Gymnasium: pip install gymnasium") from None

from vecbed.rl.environments import OffloadingEnv, PricingEnv

__all__ = ["OffloadingEnv", "PricingEnv"]

gymnasium.register("vecbed/Offloading-v0", f"{__name__}:OffloadingEnv")
gymnasium.register("vecbed/Pricing-v0", f"{__name__}:PricingEnv")
