"""A causal language model, cut in two before its output layer so that logits are made a few at a time."""

from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from xentgym.errors import ModelError, TooLongError
from xentgym.lm.kernels import FrozenLinear
from xentgym.lm.tokenizer import Ids, Tokenizer

UNLIMITED = 1 << 30


@dataclass(frozen=True)
class Shortcuts:
    """What this architecture allows. All off is slow, and right for any causal model."""

    linear_head: bool = False  # logits are a plain product, with no cap or scale after it
    tree: bool = False  # a 4-D mask keeps the branches of a shared prefix apart
    flat: bool = False  # trees may lie end to end in one row, and start from stored keys and values
    tree_cache: bool = False  # a 4-D mask works while sampling too
    padded_cache: bool = False  # the model's own cache is exact under left padding


@dataclass(frozen=True)
class Budget:
    """How much is held at once."""

    tokens: int  # in one forward pass
    padding: int  # the tokens of it that cost as much as one more call of attention
    logits: int
    cache_bytes: int  # of keys and values while sampling; a judge stores a quarter as many


# A CPU is fastest when the pieces stay in its cache, a GPU when they are large.
CPU_BUDGET = Budget(tokens=1024, padding=2, logits=1 << 22, cache_bytes=1 << 30)
GPU_BUDGET = Budget(tokens=16384, padding=1024, logits=1 << 27, cache_bytes=1 << 32)


class LanguageModel:
    def __init__(self, network: Any, tokenizer: Tokenizer, source: Hashable) -> None:
        """Models of one `source` have equal frozen weights."""
        self.network, self.tokenizer, self.name = network, tokenizer, tokenizer.name
        self._origins = {id(weight): (source, name) for name, weight in network.named_parameters()}
        self.config = network.config.get_text_config()
        self.head = network.get_output_embeddings()
        self.vocabulary_size, self.width = self.head.weight.shape
        self.device: torch.device = self.head.weight.device
        self.dtype: torch.dtype = self.head.weight.dtype
        self.budget = CPU_BUDGET if self.device.type == "cpu" else GPU_BUDGET
        self.shortcuts = Shortcuts()
        self.context = self._least_of("max_position_embeddings", "max_seq_len")
        # A hand-made mask knows nothing of windows, so a packed row must fit inside the narrowest.
        self.tree_reach = min(
            self.context,
            self._least_of(
                "sliding_window", "window_size", "attention_chunk_size", "original_max_position_embeddings"
            ),
        )
        declared = network.generation_config.eos_token_id
        stops = [tokenizer.inner.eos_token_id, *(declared if isinstance(declared, list) else [declared])]
        self.stop_ids = frozenset(i for i in stops if i is not None and i < self.vocabulary_size)

    def origin(self, weight: Tensor) -> Hashable:
        return self._origins[id(weight)]

    def _least_of(self, *settings: str) -> int:
        values = (getattr(self.config, setting, None) for setting in settings)
        return min((value for value in values if isinstance(value, int) and value > 0), default=UNLIMITED)

    @property
    def cached_tokens(self) -> int:
        """How many tokens' keys and values fit the budget."""
        heads = getattr(self.config, "num_attention_heads", 1)
        width = self.width * (getattr(self.config, "num_key_value_heads", None) or heads) / heads
        return int(
            self.budget.cache_bytes / (2 * self.config.num_hidden_layers * width * self.dtype.itemsize)
        )

    def check_fits(self, ids: Ids, reply_tokens: int = 0) -> None:
        if (tokens := len(ids) + reply_tokens) > self.context:
            middle = " ".join(self.tokenizer.decode(ids[len(ids) // 2 :]).split())[:40]
            raise TooLongError(
                f"the text around {middle!r} needs {tokens} tokens but {self.name} reads at most "
                f"{self.context}; shorten it (--story-tokens cuts stories, and --max-characters leaves out "
                "long questions), or use another model"
            )

    def tensor(self, values: Any) -> Tensor:
        return torch.as_tensor(values, device=self.device)

    def additive_mask(self, visible: Tensor) -> Tensor:
        """(rows, queries, keys) booleans as a float mask: eager attention misreads a boolean one."""
        mask = torch.zeros(visible.shape, dtype=self.dtype, device=self.device)
        return mask.masked_fill_(~visible, torch.finfo(self.dtype).min)[:, None]

    def _call(self, ids: Tensor, **inputs: Any) -> Any:
        defaults = {"attention_mask": torch.ones_like(ids), "use_cache": False}
        return self.network(input_ids=ids, **defaults | inputs)

    def run(self, ids: Tensor, **inputs: Any) -> tuple[Tensor, Any]:
        """The output layer's inputs (rows, tokens, width), and the cache. No logit is computed."""
        taken: list[Tensor] = []

        def take(_: Any, arguments: tuple[Tensor]) -> Tensor:
            taken.append(arguments[0])
            return arguments[0][:, :0]

        with self.head.register_forward_pre_hook(take):
            output = self._call(ids, **inputs)
        return taken[0], output.get("cache")

    def logits(self, hidden: Tensor) -> Tensor:
        """(n, width) to float32 (n, vocabulary). Pass one of `chunks` at a time."""
        if self.shortcuts.linear_head:
            logits: Tensor = self.head(hidden)
        else:
            # Some models cap or scale their logits, so the states go back in through the model itself.
            with self.head.register_forward_pre_hook(lambda *_: hidden[None]):
                logits = self._call(self.tensor([[0]])).logits[0]
        return logits.float()

    def chunks(self, positions: int) -> Iterator[slice]:
        """Slices of the positions whose logits fit the budget."""
        size = max(16, self.budget.logits // self.vocabulary_size)
        return (slice(start, start + size) for start in range(0, positions, size))

    @property
    def has_sliced_head(self) -> bool:
        """Whether `head_slices` and `chosen_logits` are exact."""
        return self.shortcuts.linear_head and self.dtype == torch.float32

    def chosen_logits(self, states: Tensor, targets: Tensor) -> Tensor:
        chosen: Tensor = torch.linalg.vecdot(states, self.head.weight[targets])
        return chosen if self.head.bias is None else chosen + self.head.bias[targets]

    @cached_property
    def head_slices(self) -> list[FrozenLinear]:
        """The output layer, in parts of the vocabulary whose logits for a whole batch fit the budget."""
        size = self.budget.logits // self.budget.tokens // 2
        weights = self.head.weight.split(size)
        biases = [None] * len(weights) if self.head.bias is None else self.head.bias.split(size)
        return [FrozenLinear(weight, bias) for weight, bias in zip(weights, biases, strict=True)]

    def check_finite(self, values: Tensor) -> None:
        if not values.isfinite().all():
            raise ModelError(
                f"{self.name} gave a log-probability that is not finite; use float32, or in training a "
                "lower learning rate"
            )
