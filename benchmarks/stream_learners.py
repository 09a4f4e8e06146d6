"""Our learners beside River's, on given streams: accuracy, and samples a CPU-second."""

import argparse
from itertools import product
from time import process_time

from loky import get_reusable_executor
from river import ensemble, neighbors, tree

from means import print_table
from measure import require_compiled
from vecbed import streams
from vecbed.studies.streams.evaluation import UNSCORED, read
from vecbed_orchestrator.learners.river_models import river_model

BAGS = {
    "LB": ensemble.LeveragingBaggingClassifier,
    "OB": ensemble.BaggingClassifier,
    "OB-ADWIN": ensemble.ADWINBaggingClassifier,
}
# How much of a stream each is given. River's EFDT would take minutes for more in an ensemble.
SAMPLES = {"kNN": 25_000, "EFDT": 25_000, "LB+HT": 25_000, "OB+HT": 25_000, "OB-ADWIN+HT": 25_000}
SAMPLES |= {"LB+EFDT": 2000, "OB+EFDT": 5000}


def rivers(name: str):
    outer, _, inner = name.rpartition("+")
    if inner == "kNN":
        return neighbors.KNNClassifier(engine=neighbors.LazySearch(1000), weighted=False)
    efdt = tree.ExtremelyFastDecisionTreeClassifier(max_share_to_split=1.0)
    model = efdt if inner == "EFDT" else river_model(inner, 1)
    return BAGS[outer](model, seed=1) if outer else model


def measure(model, path: str, samples: int | None) -> tuple[float, float]:
    x, y = (each[:samples].tolist() for each in read(path))
    right, started_s = [], process_time()
    for values, label in zip(x, y, strict=True):
        features = dict(enumerate(values))
        right.append(model.predict_one(features) == label)
        model.learn_one(features, label)
    return 100 * sum(right[UNSCORED:]) / (len(y) - UNSCORED), len(y) / (process_time() - started_s)


def line(path: str, name: str) -> list[str]:
    both = [measure(model, path, SAMPLES[name]) for model in (streams.learner(name), rivers(name))]
    accuracy, speed = zip(*both, strict=True)
    figures = "{:.1f} / {:.1f}".format(*accuracy), "{:,.0f} / {:,.0f}".format(*speed)
    return [path.rpartition("/")[2], name, f"{SAMPLES[name]:,}", *figures]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("streams", nargs="+")
    paths = parser.parse_args().streams
    require_compiled()
    for path in paths:
        speed = measure(streams.learner("LB+EFDT"), path, None)[1]
        print(f"LB+EFDT on all of {path}: {speed:,.0f} samples/CPU-s (target: 6,000)", flush=True)
    lines = get_reusable_executor().map(line, *zip(*product(paths, SAMPLES), strict=True))
    print("\nOurs / River's. Target: accuracy within 1.5 points.")
    print_table(["Stream", "Learner", "Samples", "Accuracy (%)", "Samples a CPU-second"], lines)


if __name__ == "__main__":
    main()
