"""What the UCB and soft-max policies share: their arms, and the two rewards.

From Al-Tarawneh and Alnawayseh, "Performance Assessment of Context-aware Online Learning for Task
Offloading in Vehicular Edge Computing Systems". Algorithm 3 has one learner for all apps, rewarded
by equation 2. Algorithm 4 has one for each app, rewarded by equation 8. Many decisions are in
flight at once, so pulls are counted when made, and an arm's value is the mean of rewards received.
"""

from typing import Final, final

from vecbed_core.offloading.task import ROUTES, Task, route_code
from vecbed_orchestrator.offloading.policy import OffloadingPolicy, Outcome, Setup


@final
class Arm:
    def __init__(self) -> None:
        self.pulls = 0.0
        self.rewards = 0.0
        self.value = 0.0


class Bandit(OffloadingPolicy):
    def __init__(self, per_app: bool) -> None:
        self._per_app: Final = per_app

    def prepare(self, setup: Setup) -> None:
        self.setup = setup
        self._arms = [[Arm() for _ in ROUTES] for _ in setup.apps]

    def arms(self, task: Task) -> list[Arm]:
        return self._arms[task.profile.index if self._per_app else 0]

    def learn(self, outcome: Outcome) -> None:
        arm = self.arms(outcome.task)[route_code(outcome.route)]
        arm.rewards += 1.0
        arm.value += (self._reward(outcome) - arm.value) / arm.rewards

    def _reward(self, outcome: Outcome) -> float:
        if not outcome.success:
            return 0.0
        app = outcome.task.profile
        timeliness = app.timeliness(outcome.service_time_s)
        if self._per_app:
            return timeliness
        on_time = outcome.service_time_s <= app.deadline_s
        return app.sensitivity if on_time else timeliness * (1.0 - app.sensitivity)
