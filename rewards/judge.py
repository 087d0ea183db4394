"""A frozen language model that answers cross-entropy terms."""

import math
from collections import OrderedDict
from collections.abc import Iterable, Sequence
from functools import cache
from typing import TYPE_CHECKING, Any

import numpy as np

from xentgym.endpoint import Endpoint, is_endpoint
from xentgym.errors import ModelError
from xentgym.lm.tokenizer import Ids, load_tokenizer
from xentgym.rewards.amount import Answers, Term

if TYPE_CHECKING:
    from xentgym.lm.gradients import Slopes
    from xentgym.lm.model import LanguageModel
    from xentgym.lm.prefixes import PrefixStore

DEFAULT_JUDGE = "openai-community/gpt2"

_REMEMBERED_TERMS = 1 << 15


class Judge:
    """Get one from `load_judge`. Copying or pickling it gives the process's one instance."""

    def __init__(self, name: str, device: str, dtype: str) -> None:
        self.name, self.device, self.dtype = name, device, dtype
        # A served judge is sent token ids, so its tokenizer is loaded here, under the model's name.
        self.endpoint = Endpoint.at(name, "XENTGYM_JUDGE_API_KEY") if is_endpoint(name) else None
        self.tokenizer = load_tokenizer(self.endpoint.model if self.endpoint else name)
        self._remembered: OrderedDict[Term, np.ndarray] = OrderedDict()
        self._prefixes: PrefixStore | None = None

    def __reduce__(self) -> tuple[Any, ...]:
        return load_judge, (self.name, self.device, self.dtype)

    @property
    def model(self) -> "LanguageModel":
        """Loaded on first use: an async vector builds an environment before it forks, and never steps it."""
        if self.endpoint:
            raise ModelError("a solver needs the judge's weights; name a local --judge, and not an endpoint")

        from xentgym.lm.loading import load_frozen

        return load_frozen(self.name, self.device, self.dtype)

    def answer(self, terms: Iterable[Term]) -> Answers:
        """Scores all the terms that it does not remember as one batch."""
        wanted = list(dict.fromkeys(terms))
        new = [term for term in wanted if term not in self._remembered]
        for term, logprobs in zip(new, self.logprobs([self.pair(term) for term in new]), strict=True):
            self._remembered[term] = logprobs / -math.log(2)
        answers = {term: self._remembered[term] for term in wanted}
        for term in wanted:
            self._remembered.move_to_end(term)
        while len(self._remembered) > _REMEMBERED_TERMS:
            self._remembered.popitem(last=False)
        return answers

    def logprobs(self, pairs: Sequence[tuple[Ids, Ids]]) -> list[np.ndarray]:
        """Of each text's tokens after its context, in nats."""
        if self.endpoint:
            echoed = iter(self.endpoint.echo([pair for pair in pairs if pair[1]]))
            return [np.array(next(echoed) if text else []) for _, text in pairs]

        from xentgym.lm.prefixes import PrefixStore
        from xentgym.lm.scoring import score

        self._prefixes = self._prefixes or PrefixStore(self.model.cached_tokens // 4)
        return score(self.model, pairs, self._prefixes)

    def slopes(self, terms: Iterable[Term]) -> "dict[Term, Slopes]":
        """For the terms that score any token. The same pass gives their answers, which are remembered."""
        from xentgym.lm.gradients import score_with_slopes

        pairs = {term: pair for term in terms if (pair := self.pair(term))[1]}
        found = dict(zip(pairs, score_with_slopes(self.model, list(pairs.values())), strict=True))
        for term, (logprobs, _) in found.items():
            self._remembered.setdefault(term, logprobs / -math.log(2))
        return {term: slopes for term, (_, slopes) in found.items()}

    def forget(self) -> None:
        """A term's last digits depend on its batch, so repeating a run exactly needs an equal memory."""
        self._remembered.clear()
        if self._prefixes:
            self._prefixes.clear()

    def scored_tokens(self, term: Term) -> list[str]:
        return [self.tokenizer.decode_inside([token]) for token in self.pair(term)[1]]

    def scored_pieces(self, term: Term) -> tuple[str, ...]:
        """The same, but a character of several tokens goes whole with the last, so that they join up."""
        anchor = self.tokenizer.encode("a")
        return self.tokenizer.decode_each(anchor + self.pair(term)[1])[len(anchor) :]

    def pair(self, term: Term) -> tuple[Ids, Ids]:
        """The tokens that are only read, and those that are scored."""
        context = self.tokenizer.encode(term.context, term.specials)
        text = self.tokenizer.encode(term.text, term.specials)
        if term.from_start:
            return (self.tokenizer.start_id, *context), text
        return context + text[:1], text[1:]


_shared_judge = cache(Judge)


def load_judge(name: str = DEFAULT_JUDGE, device: str = "auto", dtype: str = "float32") -> Judge:
    return _shared_judge(name, device, dtype)
