"""Fits the judge and chooses the thresholds, on what the network makes of the APIs that were set aside."""

from collections import defaultdict

import numpy as np
import torch
from labelled import TODAY
from learning import Learner, as_stored
from torch.nn.functional import binary_cross_entropy_with_logits as yes_or_no
from torch.nn.functional import cross_entropy as one_of

from adapter._planning.deciding import decide
from adapter._planning.network import Network, softmax
from adapter._planning.reading.intent import Intent
from adapter._planning.weighing import Weigher, with_chances

RIGHT_WHEN_SURE = 0.96
"""What the thresholds aim at: one point more than is promised."""
EVIDENCE = ("no embedder", "any embedder", "the fitted embedder")
KINDS = {"app_": "invented apps", "functions_": "functions", "plugins_": "plugins"}


class NoJudge(Network):
    def judge(self, name, features):
        return np.zeros(len(features), np.float32)


def weighed(each, index, weights):
    weigher = Weigher(Intent(each.text), index, weights, TODAY.date())
    return weigher.weigh(np.arange(len(index.profiles)), index.profiles.__getitem__)


def is_right(each, number, arguments):
    def plain(values):
        return {name: str(value).casefold().strip(" .").removesuffix(".0") for name, value in values.items()}

    return number in each.tools and plain(arguments) == plain(each.arguments)


def is_whole(each, call):
    """Whether the call is right, and does all that was asked."""
    return is_right(each, call.number, call.filling.arguments) and all(name for _, _, name, _ in each.spans)


def fit_small(learner, name, rows, loss_of_odds):
    """Fit one of the judge's two networks. `rows` may be padded with zeros."""
    real = rows[rows.any(-1)]
    learner.weights |= {f"{name}.mean": real.mean(0), f"{name}.spread": real.std(0) + 0.1}
    learner.judge(name, rows)
    own = [each for key, each in learner.weights.items() if key.startswith(name) and each.requires_grad]
    optimizer = torch.optim.Adam(own, 0.02, weight_decay=1e-3)
    for _ in range(300):
        optimizer.zero_grad()
        loss_of_odds(learner.judge(name, rows)).backward()
        optimizer.step()


def fit_judge(trials):
    """`trials` holds (intent, weighing) pairs, weighed with no judge."""
    torch.manual_seed(0)
    learner, groups, answers = Learner(), [], []
    for each, weighing in trials:
        right = [call.row for call in weighing.calls if call.number in each.tools] if each.tools else [0]
        if right:
            groups.append(np.pad(weighing.evidence, ((0, 6 - len(weighing.evidence)), (0, 0))))
            answers.append(right[0])
    rows, answers = torch.from_numpy(np.array(groups)), torch.tensor(answers)
    start = rows[..., 0] - 1e4 * ~rows.any(-1)
    fit_small(learner, "choice", rows, lambda odds: one_of(start + odds, answers))
    judge, best_rows, whole = Network(as_stored(learner.weights)), [], []
    for each, weighing in trials:
        evidence = weighing.evidence
        chances = np.exp(evidence[:, 0]).sum() * softmax(evidence[:, 0] + judge.judge("choice", evidence))
        best = max(weighing.calls, key=lambda call: chances[call.row])
        best_rows.append(with_chances(evidence, chances)[best.row])
        whole.append(float(is_whole(each, best)))
    rows, whole = torch.from_numpy(np.array(best_rows)), torch.tensor(whole)
    fit_small(learner, "confidence", rows, lambda odds: yes_or_no(odds, whole))
    return Network(as_stored(learner.weights))


def judged(trials, judge):
    return [(each, weighing.judged_by(judge)) for each, weighing in trials]


def asks_nothing(plan):
    return bool(plan and not plan.missing and not plan.alternatives)


def threshold_for(trials):
    """The lowest confidence from which the plans that ask nothing are right often enough."""
    ready = [(each, own.calls[0]) for each, own in trials if asks_nothing(decide(own._replace(threshold=0)))]
    ready.sort(key=lambda pair: -pair[1].confidence)
    right = np.cumsum([is_whole(*pair) for pair in ready]) / np.arange(1, len(ready) + 1)
    enough = np.flatnonzero(right >= RIGHT_WHEN_SURE)
    return ready[enough[-1]][1].confidence if len(enough) else 1.0


def report(name, trials, threshold):
    marks = defaultdict(list)
    for each, weighing in trials:
        plan = decide(weighing._replace(threshold=threshold))
        number = plan and next(call.number for call in weighing.calls if call.profile.tool is plan.tool)
        marks["whole call"].append(is_right(each, number, plan.arguments) if plan else not each.tools)
        marks["asks nothing"].append(asks_nothing(plan))
        if asks_nothing(plan):
            marks["then right"].append(is_whole(each, weighing.calls[0]))
        for depth in (1, 5) if each.tools else ():
            marks[f"top {depth}"].append(not set(each.tools).isdisjoint(list(weighing.chances)[:depth]))
    print(f"{name:40}{len(trials):6}", *(f"{key} {100 * np.mean(marks[key]):.1f}" for key in sorted(marks)), sep="  ")


def kind_of(api):
    return next((kind for prefix, kind in KINDS.items() if api.startswith(prefix)), "real APIs")


def calibrated(weights, trials):
    """`trials` has a list for each level of `EVIDENCE`."""
    judge = fit_judge([trial for level in trials for trial in level])
    judge = Network({**weights.judge.weights, **judge.weights})
    thresholds = []
    for name, level in zip(EVIDENCE, trials, strict=True):
        own = judged(level, judge)
        # The promise is made for everyday intents too, where the confidence is a little too high.
        apps = [trial for trial in own if trial[0].api.startswith("app_")]
        thresholds.append(max(threshold_for(own), threshold_for(apps)))
        report(f"{name}, sure from {thresholds[-1]:.2f}", own, thresholds[-1])
    for kind in sorted({kind_of(each.api) for each, _ in own}):
        report(f"  {kind}", [trial for trial in own if kind_of(trial[0].api) == kind], thresholds[-1])
    return weights._replace(judge=judge, thresholds=thresholds)
