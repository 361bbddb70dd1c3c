"""What choosing the next texts to label saves against random order. The piles' labels play the person.

    python benchmarks/labelling.py DATA [--seeds 0 1]

As on the page, the reader is taught again after each few labels and chooses among a few hundred texts of the pile.
The score is right records among all drafts for the set's cases.
"""

import argparse
import logging
import random
from collections import defaultdict
from pathlib import Path

import numpy as np
from learning import Tally, lines, schema_of

import cotejar
from cotejar.learning.suggestions import best_guesses, most_useful
from cotejar.task import make_task
from cotejar.text.source import Source

CANDIDATES = 400
CHOSEN = (20, 40, 60, 80, 100, 130)
RANDOM = (40, 60, 100, 150, 200, 300)


def right_with(labels, folder, cases, tally):
    task = make_task(schema_of(folder), reader=cotejar.learn(labels, schema_of(folder)))
    readings = best_guesses(task, [Source(case["text"]) for case in cases])
    return task, tally.score(folder, cases, [one.drafts[0].data if one.drafts else None for one in readings])["right"]


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    arguments = parser.parse_args()
    logging.disable(logging.WARNING)
    tally, right = Tally(arguments.data), defaultdict(int)
    for seed in arguments.seeds:
        for folder in sorted(path.parent for path in arguments.data.glob("extraction/*/pile.jsonl")):
            pile, cases, chance = lines(folder / "pile.jsonl"), lines(folder / "cases.jsonl"), random.Random(seed)
            chance.shuffle(pile)
            for count in RANDOM:
                right["random", count] += right_with(pile[:count], folder, cases, tally)[1]
            task, labels = make_task(schema_of(folder)), []
            for count in CHOSEN:
                offered = chance.sample(pile, CANDIDATES)
                sources, labelled = [Source(one["text"]) for one in offered], [one["text"] for one in labels]
                labels += [offered[at] for at in most_useful(task, labelled, sources, count - len(labels))]
                task, score = right_with(labels, folder, cases, tally)
                right["chosen", count] += score
            print(folder.name, "so far:", dict(right), flush=True)
    by_chance = np.maximum.accumulate([right["random", count] for count in RANDOM])
    for count in CHOSEN:
        needed = np.interp(right["chosen", count], by_chance, RANDOM, left=np.nan, right=np.nan)
        print(f"{count} chosen labels: {right['chosen', count]} right, as with {needed:.0f} in random order")


if __name__ == "__main__":
    main()
