"""Steps a second of each Gymnasium environment, with a trivial agent and Gymnasium's wrappers."""

from time import process_time

import gymnasium
import numpy as np

import vecbed.gym  # noqa: F401 - registers the environments
from measure import require_compiled

STEPS = 300_000

if __name__ == "__main__":
    require_compiled()
    for name, action in [("Offloading", 0), ("Pricing", np.array([-0.5, -0.3, -0.2], np.float32))]:
        env, started_s = gymnasium.make(f"vecbed/{name}-v0"), process_time()
        env.reset(seed=1)
        for _ in range(STEPS):
            if env.step(action)[3]:
                env.reset()
        print(f"{name}: {STEPS / (process_time() - started_s):,.0f} steps/s (target: 50,000)")
