"""The stream learners: each shows what only the real algorithm does, and agrees with River's."""

import copy
import pickle

import numpy as np
import pytest
from librt.vecs import vec
from river import base, ensemble, evaluate, metrics, neighbors, tree

import vecbed
from support import columns
from vecbed import streams
from vecbed_orchestrator.learners import configurations
from vecbed_orchestrator.learners.bagging import Bagging, Smote, UnderOver
from vecbed_orchestrator.learners.majority import Majority
from vecbed_orchestrator.learners.model import RandomStream, Sample
from vecbed_orchestrator.learners.neighbours import Knn
from vecbed_orchestrator.learners.node_statistics import NodeStatistics


def sample(*values):
    return Sample(vec[float]([*map(float, values)]))


def teach(model, concept, count, seed=0, low=0, high=1):
    """Returns whether each sample was predicted rightly."""
    right = []
    for point in np.random.default_rng(seed).uniform(low, high, (count, 2)):
        x, y = sample(*point), int(concept(*point))
        right.append(model.predict(x) == y)
        model.learn(x, y)
    return np.array(right)


def left(a, b):
    return a < 0.5


def right(a, b):
    return a >= 0.5


def top(a, b):
    return b > 0.5


@pytest.mark.slow
@pytest.mark.parametrize("name", streams.LEARNERS)
def test_each_is_a_river_classifier_that_learns_and_repeats_with_its_seed(name):
    points = np.random.default_rng(1).random((60 if name.endswith(("+ARF", "+HAT")) else 150, 2))
    data = [({"a": a + (a > 0.5), "b": b}, a > 0.5) for a, b in points]
    once, again = (streams.learner(name.lower(), seed=3) for _ in range(2))
    assert isinstance(once, base.Classifier)
    assert once.predict_one(data[0][0]) is None
    assert evaluate.progressive_val_score(data, once, metrics.Accuracy()).get() > 0.75
    for x, y in data:
        again.learn_one(x, y)
    probe = {"b": 0.3, "a": 0.98}
    assert once.predict_proba_one(probe) == again.predict_proba_one(probe)


def test_there_are_45():
    assert len({*streams.LEARNERS}) == 45


def test_bayes_and_gain_by_hand():
    statistics = NodeStatistics(1, 0.0, 0.0)
    for value, y in [(0, 0), (2, 0), (9, 1), (10, 1), (11, 1)]:
        statistics.add(vec[float]([float(value)]), y)
    no, yes = 2 * np.exp(-25 / 4) / np.sqrt(2), 3 * np.exp(-16 / 2)
    assert statistics.bayes(vec[float]([6.0])) == pytest.approx(yes / (no + yes))
    [cut] = statistics.cuts()
    assert (cut.threshold, cut.no, cut.yes) == (2, 2, 0)
    assert cut.gain == pytest.approx(-0.4 * np.log2(0.4) - 0.6 * np.log2(0.6))


def test_poisson_draws():
    rng = RandomStream(1)
    draws = [rng.poisson(6.0) for _ in range(20_000)]
    assert (np.mean(draws), np.var(draws)) == pytest.approx((6, 6), rel=0.04)


def test_efdt_splits_between_two_equal_features_at_once_and_later_changes_its_root():
    ours, hoeffding = configurations.create("EFDT", 1), tree.HoeffdingTreeClassifier()
    for a in np.random.default_rng(0).random(400):
        ours.learn(sample(a, a), int(a < 0.5))
        hoeffding.learn_one({0: a, 1: a}, a < 0.5)
    assert (ours.root.feature, hoeffding.n_branches) == (0, 0)
    teach(ours, top, 2000)
    assert ours.root.feature == 1


def test_knn_is_exact_over_its_window():
    model, rng = Knn(False), np.random.default_rng(0)
    points, labels = rng.random((1300, 3)) * [1, 5, 0.2], rng.integers(2, size=1300)
    for point, label in zip(points, labels, strict=True):
        model.learn(sample(*point), int(label))
    for probe in rng.random((50, 3)):
        nearest = np.argsort(((points[300:] - probe) ** 2).sum(axis=1))[:5]
        assert model.chance(sample(*probe)) == pytest.approx(labels[300:][nearest].mean())


def test_knn_adwin_drops_its_window_after_a_change():
    def after_a_flip(name):
        model = configurations.create(name, 1)
        teach(model, left, 1500)
        return teach(model, right, 400, seed=1)[200:].mean()

    assert after_a_flip("kNN") < 0.3 < 0.8 < after_a_flip("kNN-ADWIN")


@pytest.mark.slow
def test_sam_forgets_what_is_contradicted_and_keeps_what_is_not():
    model = configurations.create("SAM-kNN", 1)
    teach(model, lambda a, b: a > 10.5, 500, low=10, high=11)
    teach(model, left, 700)
    assert teach(model, right, 400, seed=1)[200:].mean() > 0.85
    assert model.short.size < 500
    long = np.array([[*model.long.values(i), model.long.label(i)] for i in range(model.long.size)])
    assert (long[:, 0] > 10).sum() > 400  # of 500
    assert (long[:, 0] < 1).sum() < 200  # of 700 that are now wrong
    assert teach(model, lambda a, b: a > 10.5, 60, seed=2, low=10, high=11)[20:].mean() > 0.9


@pytest.mark.slow
def test_sam_stays_within_its_room_by_clustering():
    model = configurations.create("SAM-kNN", 1)
    assert teach(model, left, 5600)[-500:].mean() > 0.97
    assert 0 < model.long.size < model.short.size + model.long.size <= 5000


def test_vfdrc_learns_ordered_rules_of_several_conditions():
    model = configurations.create("VFDRC", 1)
    assert teach(model, lambda a, b: (a > 0.3) == (b > 0.8), 15_000)[-2000:].mean() > 0.93
    sizes = [np.isfinite([*rule.lows, *rule.highs]).sum() for rule in model.rules]
    assert (sizes[-1], max(sizes) > 1, len(sizes) > 2) == (0, True, True)


@pytest.mark.slow
def test_dwmc_halves_the_wrong_adds_experts_and_drops_the_light():
    model = Majority(lambda seed: Knn(False), 1)
    teach(model, lambda a, b: True, 1000)
    [first] = model.experts
    teach(model, lambda a, b: False, 50, seed=1)
    assert (model.experts[0], model.weights) == (first, [1, 1])  # the only one stays the heaviest
    teach(model, lambda a, b: False, 100, seed=2)
    assert model.weights[0] == 0.25
    assert teach(model, lambda a, b: False, 100, seed=3).mean() > 0.9
    teach(model, lambda a, b: a * 1e6 % 1 > 0.5, 3000)
    assert first not in model.experts
    assert 2 <= len(model.experts) <= 5


def taught(kind, *arguments):
    """How many times over each member learns each class. They are far apart, so none is reset."""
    model = kind(lambda seed: Knn(False), 1, *arguments)
    for index in range(300):
        model.learn(sample(index % 2 * 1000 + index, 0), index % 2)
    memories = [member.memory for member in model.members]
    rows = [np.array([[m.values(i)[0], m.label(i)] for i in range(m.size)]) for m in memories]
    return np.array([np.bincount(each[:, 1].astype(int), minlength=2) / 150 for each in rows]), rows


def test_each_bagging_has_its_own_rates():
    ranks = np.arange(1, 11) / 10
    assert taught(Bagging, 1.0, False)[0] == pytest.approx(np.ones((10, 2)), abs=0.25)
    assert taught(UnderOver)[0] == pytest.approx(np.outer(ranks, [1, 2]), abs=0.3)
    rates, rows = taught(Smote)
    assert rates == pytest.approx(np.ones((10, 2)), abs=0.25)
    positives = [each[each[:, 1] == 1, 0] for each in rows]
    assert [np.mean(each % 1 > 0) for each in positives] == pytest.approx(1 - ranks, abs=0.12)
    assert all(each.min() >= 1001 and each.max() <= 1299 for each in positives)  # never beyond


@pytest.mark.slow
@pytest.mark.parametrize("name", ["LB", "OB-ADWIN", "UO-B", "SMOTE-B"])
def test_members_are_reset_when_errors_rise_and_not_when_they_fall(name):
    model = configurations.create(f"{name}+VFDRC", 1)
    teach(model, lambda a, b: a * 1e6 % 1 > 0.5, 200)
    first = [*model.members]
    teach(model, lambda a, b: True, 1500)
    assert model.members == first
    teach(model, lambda a, b: a * 1e6 % 1 > 0.5, 500)
    assert model.members != first


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    path = streams.record(out=tmp_path_factory.mktemp("streams"), samples=2500, quiet=True)["edge"]
    return [
        (dict(enumerate(row[:-1])), row[-1] == 1)
        for row in np.loadtxt(path, delimiter=",", skiprows=1)
    ]


RIVERS = {
    "kNN": lambda: neighbors.KNNClassifier(engine=neighbors.LazySearch(1000), weighted=False),
    "EFDT": lambda: tree.ExtremelyFastDecisionTreeClassifier(max_share_to_split=1.0),
    "LB+HT": lambda: ensemble.LeveragingBaggingClassifier(learners_ht(), seed=1),
    "OB+HT": lambda: ensemble.BaggingClassifier(learners_ht(), seed=1),
}


def learners_ht():
    return tree.HoeffdingTreeClassifier(max_share_to_split=1.0)


@pytest.mark.slow
@pytest.mark.parametrize("name", RIVERS)
def test_ours_agree_with_rivers(recorded, name):
    ours, theirs = (
        evaluate.progressive_val_score(recorded, model, metrics.Accuracy()).get()
        for model in (streams.learner(name), RIVERS[name]())
    )
    assert ours == pytest.approx(theirs, abs=0.015)


@pytest.mark.slow
def test_the_policy_leaves_a_route_that_fails_and_comes_back_to_it(virtual):
    events = [{"at": "30 s", "for": "20 s", "what": "link", "link": "wlan", "loss": "100%"}]
    scenario = {"vehicles": 600, "events": events}
    rows = columns(virtual(scenario, policy="stream", duration=130).folder)

    def by_cellular(from_s, until_s):
        during = (rows["created_s"] > from_s) & (rows["created_s"] < until_s)
        return np.mean(rows["route"][during] == "cloud_cellular")

    assert by_cellular(40, 50) > 0.85
    assert by_cellular(20, 30) < 0.3 > by_cellular(110, 130)
    with pytest.raises(vecbed.InputError, match=r"stream\.learner: .* Did you mean 'LB\+EFDT'"):
        virtual(policy="stream", set={"policy_options.stream.learner": "LB+EFTD"})


@pytest.mark.slow
@pytest.mark.parametrize("name", [n for n in streams.LEARNERS if "+" not in n or "EFDT" in n])
def test_a_pickled_learner_goes_on_as_the_original_does(name):
    points = np.random.default_rng(0).random((700, 2))
    stream = [({"a": a, "b": b}, bool(a > b)) for a, b in points.tolist()]
    original = streams.learner(name)
    for x, y in stream[:500]:
        original.learn_one(x, y)
    twins = [pickle.loads(pickle.dumps(original)), copy.deepcopy(original)]
    for x, y in stream[500:]:
        expected = original.predict_proba_one(x)
        assert [twin.predict_proba_one(x) for twin in twins] == [expected] * 2
        for each in (original, *twins):
            each.learn_one(x, y)
