"""`adaptive` beside `greedy` in a SIMULATION: the real engine and policies, with no model and no data.

A script is two hidden numbers: its true quality, and the ceiling of its approach, which is a local optimum.
Changes move towards the ceiling or do harm, some are buggy, and validation sees quality through noise.
The simulated model ignores hints, so diverse drafts and bolder changes earn nothing here.
"""

import asyncio
import json
import random
import statistics
from types import SimpleNamespace

from aide_tree import config
from aide_tree.search import Plan, Search
from aide_tree.search.policies import POLICIES
from aide_tree.tree import Evaluation, Journal, Proposal, Score, TaskInfo

SEEDS = 200
WORLDS = {
    "usual": {"bugs": 0.25, "noise": 0.1, "headroom": 1.0},
    "buggy": {"bugs": 0.6, "noise": 0.1, "headroom": 1.0},
    "noisy": {"bugs": 0.25, "noise": 0.4, "headroom": 1.0},
    "drafts mislead": {"bugs": 0.25, "noise": 0.1, "headroom": 2.5},
}


class Writer:
    by_model = True

    def __init__(self, name, seed, world):
        self.name, self.seed, self.world = name, seed, world

    async def propose(self, move, tree):
        # Both policies meet the same first drafts, which pairs the comparison.
        rng = random.Random(f"{self.seed} {move.id}")
        await asyncio.sleep(rng.uniform(0.05, 0.1))
        parents = [json.loads(tree.nodes[parent].code) for parent in move.parents]
        if self.name == "draft":
            ceiling = rng.gauss(0, 1)
            quality = ceiling - rng.uniform(0, 2) * self.world["headroom"]
        elif self.name == "debug":
            ceiling, quality = parents[0]["ceiling"], parents[0]["quality"]
        else:
            # A crossover lands anywhere between its parents, or a little beyond either.
            share = rng.uniform(-0.25, 1.25)
            ceiling, quality = (
                share * parents[0][k] + (1 - share) * parents[-1][k] for k in ("ceiling", "quality")
            )
            quality += (
                (ceiling - quality) * rng.uniform(0, 0.6) if rng.random() < 0.4 else -rng.expovariate(5)
            )
        script = {
            "id": move.id,
            "ceiling": ceiling,
            "quality": quality,
            "bug": rng.random() < self.world["bugs"],
        }
        return Proposal("", {"script.json": json.dumps(script)})


class Simulated:
    def __init__(self, seed, world):
        self.seed, self.world = seed, world

    async def evaluate(self, move, files):
        script, rng = json.loads(files["script.json"]), random.Random(f"{self.seed} {move.id} noise")
        if script["bug"]:
            return Evaluation("buggy", error="A bug.")
        samples = [rng.gauss(script["quality"], self.world["noise"] * 20**0.5) for _ in range(20)]
        return Evaluation("ok", Score(statistics.fmean(samples), samples))

    def keep(self, node):
        pass

    def seconds_to_finish(self):
        return 0


async def true_quality_of_winner(policy, steps, seed, world):
    settings, journal = config.load({"agent.steps": steps, "seed": seed}), Journal()
    journal.start(TaskInfo("Simulation", "quality", maximize=True), {})
    writers = [Writer(name, seed, world) for name in ("draft", "debug", "improve", "crossover")]
    plan = Plan(settings, Simulated(seed, world), [POLICIES[policy](settings)], writers)
    await Search(plan, journal, SimpleNamespace(idle=1), on_change=lambda: None).run()
    return json.loads(journal.tree.best.code)["quality"]


async def main():
    print(f"Simulation, {SEEDS} seeds. True quality of the winner; approaches differ with a deviation of 1.")
    print(f"{'world':16}{'steps':>6}{'greedy':>9}{'adaptive':>10}  difference, with its 95% interval")
    for name, world in WORLDS.items():
        for steps in (20, 100):
            scores = {}
            for policy in ("greedy", "adaptive"):
                found = []
                for first in range(0, SEEDS, 20):
                    runs = (true_quality_of_winner(policy, steps, first + n, world) for n in range(20))
                    found += await asyncio.gather(*runs)
                scores[policy] = Score(statistics.fmean(found), found)
            gain = scores["adaptive"].gain_over(scores["greedy"], maximize=True)
            means = f"{scores['greedy'].value:9.2f}{scores['adaptive'].value:10.2f}"
            print(f"{name:16}{steps:6}{means}  {gain.amount:+.2f} ± {gain.margin:.2f}", flush=True)


if __name__ == "__main__":
    asyncio.run(main())
