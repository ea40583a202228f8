"""Fits the network and the embedder's tuning together, and the weighted sums of a tool's matches."""

import random
import time

import numpy as np
import torch
from torch.nn.functional import binary_cross_entropy_with_logits as yes_or_no
from torch.nn.functional import cross_entropy as one_of
from torch.optim.lr_scheduler import LambdaLR
from tuning import TunedEmbedder

from adapter._planning.network import WIDTH, Network, States, stacked
from examples import varied, without

EPOCHS, BATCH = 6, 64
RATE, RATE_OF_TUNING = 4e-3, 1.3e-3
DROPPED_OF_VECTORS, DROPPED_OF_STATES = 0.35, 0.1
DECAY_OF_VECTORS, DECAY_OF_TUNING, DECAY = 1.0, 0.25, 0.1
LEVELS = 3
"""Of evidence: no embedder, any embedder, and the fitted one."""
UNLABELLED = -100
NOTHING = np.zeros(0, np.float32)


class Learner(Network):
    """The network on torch's tensors. Its weights come into being as they are used."""

    arrays = torch

    def __init__(self, vocabulary_size=0):
        super().__init__({})
        self.vocabulary_size = vocabulary_size

    def _weight(self, name, *shape):
        if name not in self.weights:
            if name == "vocabulary":
                start = 0.1 * torch.randn(self.vocabulary_size + 1, shape[1])
            else:
                start = torch.randn(shape) * 0.5 / shape[0] ** 0.5 if len(shape) == 2 else torch.zeros(shape)
            self.weights[name] = start.requires_grad_()
        return self.weights[name]

    def _thinned(self, states):
        share = DROPPED_OF_VECTORS if states.shape[-1] >= WIDTH else DROPPED_OF_STATES
        shape = (len(states), *[1] * (states.ndim - 2), states.shape[-1])
        return states * ((torch.rand(shape) > share) / (1 - share))


def as_stored(weights):
    return {name: each.detach().half().float().numpy() for name, each in weights.items()}


def tensors(rows):
    batch = stacked(rows)
    return type(batch)(*map(torch.from_numpy, batch))


def padded(rows, length, filler):
    return torch.from_numpy(np.array([[*row, *[filler] * (length - len(row))] for row in rows]))


def read(learner, embedder, batch):
    inputs = tensors([each.words for each in batch])
    count, length = inputs.present.shape
    sentences, words = torch.zeros(count, WIDTH), torch.zeros(count, length, WIDTH)
    if inputs.evidence.all():
        most = max(len(each.tokens) for each in batch)
        shares = torch.zeros(count, length, most - 2)
        for place, each in enumerate(batch):
            shares[place, : each.shares.shape[0], : each.shares.shape[1]] = torch.from_numpy(each.shares)
        present = padded([[True] * len(each.tokens) for each in batch], most, False)
        sentences, words = embedder(padded([each.tokens for each in batch], most, 0), present, shares)
    return learner.read(inputs._replace(fitted_vectors=words, fitted_sentence=sentences))


def loss_of_choice(odds, right):
    return (odds.logsumexp(1) - odds.masked_fill(~right, -1e4).logsumexp(1)).mean()


def loss_of(learner, states, batch):
    loss = one_of(learner.acts(states), torch.tensor([each.act for each in batch]))
    odds = learner.rank(states, tensors([each.tools for each in batch]))
    right = padded([[not each.right_tools.any(), *each.right_tools] for each in batch], odds.shape[1], False)
    loss += loss_of_choice(odds, right)
    # Tools with few columns and with many go apart, which saves most of the padding.
    for is_wide in (False, True):
        own = [n for n, each in enumerate(batch) if each.columns and (len(each.columns.present) > 8) == is_wide]
        if own:
            loss += loss_of_tags(learner, states, batch, own) / len(batch) / 2
    return loss


def loss_of_tags(learner, states, batch, own):
    length = max(len(batch[n].tags) for n in own)
    inputs = states.inputs._replace(
        present=states.inputs.present[own, :length],
        fitted_vectors=states.inputs.fitted_vectors[own, :length],
        fitted_sentence=states.inputs.fitted_sentence[own],
    )
    states = States(inputs, states.words[own, :length], states.sentence[own])
    odds, goes_on = learner.tag(states, tensors([batch[n].columns for n in own]))
    tags = padded([batch[n].tags for n in own], length, UNLABELLED)
    inside = (tags > 0) & (tags == tags.roll(1, 1)) & (torch.arange(length) > 0)
    edges = yes_or_no(goes_on, inside.float(), reduction="none")
    edges += yes_or_no(learner.starts(states.words), ((tags > 0) & ~inside).float(), reduction="none")
    return one_of(odds.swapaxes(1, 2), tags, reduction="sum") + edges[tags != UNLABELLED].sum() / 2


def batches_of(examples, chance):
    """One pass over the examples, in batches of about one length."""
    by_length = sorted(examples, key=lambda each: len(each.tokens) * chance.uniform(1, 1.2))
    batches = [by_length[start : start + BATCH] for start in range(0, len(examples), BATCH)]
    for batch in chance.sample(batches, len(batches)):
        size, level = chance.choice([4, 10, 20, 20]), chance.choices(range(LEVELS), (1, 1, 12))[0]
        yield [varied(each, size, level, chance) for each in batch]


def optimizers_for(learner, embedder):
    """Muon gets further than AdamW in the same few passes, but it is only for the matrices of hidden layers."""
    wide, hidden, rest = [], [], []
    for name, weight in learner.weights.items():
        if name.endswith(("_vector", "_vectors")):
            wide.append(weight)
        elif weight.ndim == 2 and min(weight.shape) >= 32:
            hidden.append(weight)
        else:
            rest.append(weight)
    # The layers on the vectors are the ones that would learn the APIs by heart.
    plain = [{"params": wide, "weight_decay": DECAY_OF_VECTORS}, {"params": rest}]
    tuning = {"params": list(embedder.factors.values()), "lr": RATE_OF_TUNING, "weight_decay": DECAY_OF_TUNING}
    return (
        torch.optim.AdamW(plain, RATE, betas=(0.9, 0.98), weight_decay=DECAY, fused=True),
        torch.optim.Muon([{"params": hidden}, tuning], RATE, weight_decay=DECAY, adjust_lr_fn="match_rms_adamw"),
    )


def fit_network(examples, vocabulary, encoder):
    """The network, and the tuning of the embedder."""
    chance = random.Random(0)
    torch.manual_seed(0)
    np.random.seed(0)
    learner, embedder = Learner(len(vocabulary)), TunedEmbedder(encoder)
    first = next(batches_of(examples, chance))
    loss_of(learner, read(learner, embedder, first), first)
    optimizers = optimizers_for(learner, embedder)
    steps = EPOCHS * len(range(0, len(examples), BATCH))
    schedules = [LambdaLR(each, lambda step: min(30 * step / steps, 1 - step / steps)) for each in optimizers]
    for epoch in range(1, EPOCHS + 1):
        losses = []
        for batch in batches_of(examples, chance):
            loss = loss_of(learner, read(learner, embedder, batch), batch)
            loss.backward()
            torch.nn.utils.clip_grad_norm_([*learner.weights.values(), *embedder.factors.values()], 2)
            for optimizer, schedule in zip(optimizers, schedules, strict=True):
                optimizer.step()
                optimizer.zero_grad()
                schedule.step()
            losses.append(loss.item())
        print(f"{time.strftime('%X')} pass {epoch} of {EPOCHS}: loss {np.mean(losses):.3f}", flush=True)
    return Network(as_stored(learner.weights)), as_stored(embedder.factors)


def fit_matches(examples):
    """The weighted sum of a tool's matches, at each level of evidence. It is a convex problem."""
    learner, answered = Learner(), [each for each in examples if each.right_tools.any()]
    styles = {"rest": answered, "functions": [each for each in answered if each.api.startswith("functions_")]}
    for style, own in styles.items():
        small = [each.tools._replace(fitted_vectors=NOTHING, pairs=NOTHING, fitted_pairs=NOTHING) for each in own]
        for level in range(LEVELS):
            tools = tensors([without(each, ["fitted", "embedded"][: 2 - level]) for each in small])
            right = padded([each.right_tools for each in own], tools.present.shape[1], False)
            fit_match(learner, f"{style}{level}", tools, right)
    return as_stored(learner.weights)


def fit_match(learner, name, tools, right):
    def loss():
        optimizer.zero_grad()
        odds = learner.match(name, tools) - 1e4 * (1 - tools.present)
        total = loss_of_choice(odds, right) + 1e-3 * learner.weights[name].square().sum()
        total.backward()
        return total

    learner.match(name, tools)
    optimizer = torch.optim.LBFGS([learner.weights[name]], max_iter=30, line_search_fn="strong_wolfe")
    optimizer.step(loss)
