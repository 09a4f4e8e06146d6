from math import inf

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from vecbed_core.engine.draws import Draws, pick
from vecbed_core.engine.event_queue import EventQueue
from vecbed_core.engine.heap import Event
from vecbed_core.engine.task_map import TaskMap
from vecbed_core.engine.tournament import Tournament

times = (
    st.sampled_from([0.0, 0.5, 1.0, 3e7]) | st.floats(0, 0.01) | st.floats(0, 2) | st.floats(0, 100)
)
steps = st.tuples(st.sampled_from(["push", "push", "pop", "remove"]), st.integers(0, 30), times)


@pytest.mark.slow
@given(st.sampled_from([1e-7, 0.3, 300.0, 1e7]), st.lists(steps, min_size=30, max_size=200))
def test_the_event_queue_behaves_as_a_stably_sorted_list(tasks_per_s, script):
    event_queue, entries, model = EventQueue(tasks_per_s), [Event() for _ in range(31)], []
    for action, index, due in script:
        if action == "pop":
            expected = entries[model.pop(0)[1]] if model and model[0][0] <= due else None
            assert event_queue.pop(due) is expected
            assert expected or event_queue.idle_until_s() > due  # or a live host would spin
            continue
        model = [item for item in model if item[1] != index]
        if action == "push":
            event_queue.push(entries[index], due)
            model = sorted([*model, (due, index)], key=lambda item: item[0])
        else:
            event_queue.remove(entries[index])
        assert event_queue.size == len(model)
        assert event_queue.idle_until_s() <= (model[0][0] if model else inf)
    assert [event_queue.pop(inf) for _ in model] == [entries[index] for _, index in model]


@given(st.lists(times, min_size=1, max_size=20), st.lists(times | st.just(inf), max_size=40))
def test_a_tournament_names_the_first_of_the_earliest(times_s, later_s):
    tournament = Tournament(times_s)
    for time_s in later_s:
        assert tournament.first_s == min(times_s)
        assert tournament.winner == times_s.index(min(times_s))
        times_s[tournament.winner] = time_s
        tournament.postpone(time_s)


def test_draws_are_uniform_and_unrelated_across_every_part_of_the_key():
    def grid(seed, purpose):
        draws = Draws(seed, purpose)
        return np.array([[draws.uniform(a, b) for b in range(200)] for a in range(200)])

    values = grid(1, "sizes")
    counts = np.histogram(values, 20, (0, 1))[0]
    assert ((counts - 2000) ** 2 / 2000).sum() < 43.8  # chi-squared, 19 degrees, p = 0.001
    others = [np.roll(values, 1, 0), np.roll(values, 1, 1), grid(2, "sizes"), grid(1, "loss")]
    for other in [*others, values.T]:
        assert abs(np.corrcoef(values.ravel(), other.ravel())[0, 1]) < 0.025


def test_pick_follows_the_weights_and_skips_empty_ones():
    picks = [pick([0.0, 1.0, 0.0, 3.0, 0.0], draw) for draw in (0.0, 0.249, 0.25, 1 - 1e-16)]
    assert picks == [1, 1, 3, 3]


@given(st.lists(st.integers(0, 40).map(lambda n: n % 13 + (n << 32)), min_size=50))
def test_a_task_map_behaves_as_a_dict(task_ids):
    tasks, model = TaskMap(), {}
    for task_id in task_ids:
        assert tasks.get(task_id) == model.get(task_id)
        if task_id in model:
            assert (tasks.pop(task_id), tasks.pop(task_id)) == (model.pop(task_id), None)
        else:
            tasks.add(task_id, model.setdefault(task_id, f"task {task_id}"))
        assert tasks.size == len(model)
