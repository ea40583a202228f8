"""The default embedder on torch's tensors, frozen, with low-rank changes (LoRA) that can be fitted."""

import torch
from torch.nn.functional import gelu, layer_norm, linear, normalize

RANK = 32
DROPPED = 0.1
TUNED_PARTS = ("query_key_value", "attention_output", "intermediate", "output")


class TunedEmbedder:
    """Computes what `Encoder.read_twice` gives second, for a batch, and in bfloat16 for speed."""

    def __init__(self, encoder):
        self.bert = encoder.local._bert()
        self.centre, self.token_centre = torch.from_numpy(encoder.centre), torch.from_numpy(encoder.token_centre)
        self.frozen, self.factors = {}, {}
        for number, layer in enumerate(self.bert._layers):
            for part, affine in layer._asdict().items():
                self.frozen[number, part] = [torch.from_numpy(array).bfloat16() for array in affine[:2]]
                if part in TUNED_PARTS:
                    rows, columns = affine.weight.shape
                    self.factors[f"{number}.{part}.up"] = torch.zeros(rows, RANK).requires_grad_()
                    self.factors[f"{number}.{part}.down"] = (torch.randn(RANK, columns) / columns**0.5).requires_grad_()

    def __call__(self, tokens, present, shares):
        """The vectors of the sentences and of their words."""
        count, length = tokens.shape
        rows = self.bert.look_up(tokens.flatten().tolist()).reshape(count, length, -1) + self.bert._positions[:length]
        rows = self.bert._normalize(rows.reshape(count * length, -1), self.bert._embedding_norm)
        state, layers = self.thinned(torch.from_numpy(rows).reshape(count, length, -1).bfloat16()), []
        for number in range(len(self.bert._layers)):
            projected = self.dense(number, "query_key_value", state).reshape(count, length, 3, self.bert._heads, -1)
            attended = attend(*projected.float().permute(2, 0, 3, 1, 4), present).bfloat16()
            if number == len(self.bert._layers) - 1:
                state, attended = state[:, :1], attended[:, :1]
            state = self.normalized(number, "attention_norm", state, self.dense(number, "attention_output", attended))
            widened = gelu(self.dense(number, "intermediate", state))
            state = self.normalized(number, "output_norm", state, self.dense(number, "output", widened))
            layers.append(state)
        early, late, last = (normalize(layers[number].float(), dim=-1) for number in (1, -2, -1))
        vectors = normalize(early + late - self.token_centre, dim=-1)[:, 1:-1]
        return normalize(last[:, 0] - self.centre, dim=-1), normalize(shares @ vectors, dim=-1)

    def dense(self, number, part, state):
        up, down = (self.factors[f"{number}.{part}.{side}"].bfloat16() for side in ("up", "down"))
        rows = state.flatten(0, 1)
        return torch.addmm(linear(rows, *self.frozen[number, part]), rows @ down.T, up.T).unflatten(0, state.shape[:2])

    def normalized(self, number, part, state, change):
        return layer_norm(state + self.thinned(change), state.shape[-1:], *self.frozen[number, part], 1e-12)

    def thinned(self, state):
        # One mask for all tokens of an intent is much quicker to draw, and as good.
        return state * ((torch.rand(len(state), 1, state.shape[-1]) > DROPPED) / (1 - DROPPED)).bfloat16()


def attend(query, key, value, present):
    """On texts this short, torch's fused attention takes several times as long."""
    scores = query @ key.swapaxes(2, 3) / query.shape[3] ** 0.5 - 1e4 * ~present[:, None, None]
    return (scores.softmax(3) @ value).swapaxes(1, 2).flatten(2)
