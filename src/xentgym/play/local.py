"""A language model in this process, as a policy."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from xentgym.envs.contract import LegalMove
from xentgym.lm.model import LanguageModel
from xentgym.lm.sampling import Request, sample
from xentgym.play.masks import masks_of
from xentgym.play.policy import Ask, Reply
from xentgym.seeds import derive_seed


@dataclass(frozen=True)
class LocalPolicy:
    model: LanguageModel
    temperature: float = 0.0  # greedy
    seed: int = 0
    masked: bool = True  # without masks the reply is free text, which may reason and use `<move>` tags
    may_stop: bool = False  # even where the environment advises using every token
    may_repeat: bool = False  # a word, in a move under a ban
    reply_tokens: int = 256  # the most for a free reply, or for a move that has no limit of its own
    keep_states: bool = False

    def request(self, ask: Ask) -> Request:
        legal = ask.turn.legal if self.masked else LegalMove()
        mask, max_tokens = masks_of(self.model).for_move(
            replace(legal, fill=False) if self.may_stop else legal, self.may_repeat, self.reply_tokens
        )
        prompt = self.model.tokenizer.prompt(ask.turn.observation)
        return Request(prompt, max_tokens, mask, derive_seed(self.seed, ask.episode, ask.step))

    def __call__(self, asks: Sequence[Ask]) -> list[Reply]:
        samples = sample(
            self.model, list(map(self.request, asks)), self.temperature, keep_states=self.keep_states
        )
        decode, stops = self.model.tokenizer.decode, self.model.stop_ids
        return [
            Reply(decode([token for token in drawn.ids if token not in stops]), drawn) for drawn in samples
        ]
