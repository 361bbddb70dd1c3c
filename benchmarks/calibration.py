"""How often --max-error-rate passes, and how often wrongly, on simulated models whose true error rates are known.

Confidences are uniform on 0 to 1. Run it with `python benchmarks/calibration.py`.
"""

import random
from collections.abc import Callable

from cotejar.evaluation.calibration import JudgedRecord, calibrate

LIMIT, RUNS = 0.1, 1000
Curve = Callable[[float], float]
# The chance that a record of some confidence is wrong, and the true share of wrong ones from a threshold up.
MODELS: dict[str, tuple[Curve, Curve]] = {
    "10.1% wrong at any confidence": (lambda _: 0.101, lambda _: 0.101),
    "2% wrong at any confidence": (lambda _: 0.02, lambda _: 0.02),
    "20% wrong, mostly at low confidence": (lambda c: 0.6 * (1 - c) ** 2, lambda t: 0.2 * (1 - t) ** 2),
}


def main() -> None:
    rng = random.Random(1)
    print("| Simulated model | Saved records | Threshold found | Found, but over the limit |\n|---|---|---|---|")
    for name, (chance_of_wrong, true_share) in MODELS.items():
        for count in (40, 200, 1000):
            found = over = 0
            for _ in range(RUNS):
                confidences = [rng.random() for _ in range(count)]
                records = [JudgedRecord(c, rng.random() >= chance_of_wrong(c)) for c in confidences]
                threshold = calibrate(records, LIMIT, count).threshold
                found += threshold is not None
                over += threshold is not None and true_share(threshold) >= LIMIT
            print(f"| {name} | {count:,} | {found / RUNS:.1%} | {over / RUNS:.1%} |")


if __name__ == "__main__":
    main()
