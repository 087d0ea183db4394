"""Proposes one small change to a move."""

import ast
import random
from dataclasses import dataclass

import torch
from torch import Tensor

from xentgym.envs.xent.program import Ensure
from xentgym.envs.xent.values import Text
from xentgym.solvers.alphabet import Alphabet
from xentgym.solvers.slots import Slot, new_slots, pieces_of, weakest
from xentgym.solvers.trials import Trial


@dataclass(frozen=True)
class Edit:
    slots: list[Slot]
    swap: tuple[Slot, Slot] | None = None  # the old and the new, if one piece took another's place

    def learn(self, loss: float) -> None:
        if self.swap:
            old, new = self.swap
            new.losses = [earlier - loss for earlier in old.losses]
            old.losses.append(loss)


@dataclass(frozen=True)
class Editor:
    trial: Trial
    alphabet: Alphabet
    slots: list[Slot]
    generator: random.Random

    def propose(self, typical_loss: float) -> Edit | None:
        """None if the kind of edit that was drawn can't be made."""
        count, legal = len(self.slots), self.alphabet.legal
        has_room = count < (1 if legal.choices is not None else legal.max_tokens or 0)
        odds = {
            self._replace: 0.92 * (count > 0),
            self._insert: 0.4 * has_room + 1e-9,
            self._shift: 0.05 * (count > 1),
            self._drop: 0.03 * (count > 0),
            self._quote: 0 if self.trial.legal else 0.25 if self.trial.round.missed_by else 4,
        }
        (kind,) = self.generator.choices(list(odds), list(odds.values()))
        return kind(weakest(self.slots, typical_loss, self.generator))

    def _replace(self, weak: int) -> Edit | None:
        old = self.slots[weak]
        merits = self._merits(old)
        if self.generator.random() < 0.4:
            merits += 0.8 * self.generator.random() * old.likeness
        new = self._fill(old, merits, self.slots[:weak], self.slots[weak + 1 :])
        return Edit([*self.slots[:weak], new, *self.slots[weak + 1 :]], (old, new)) if new else None

    def _insert(self, _: int) -> Edit | None:
        place = self.generator.randint(0, len(self.slots))
        (beside,) = self.slots[place:][:1] or self.slots[-1:] or new_slots(self.alphabet.model, ("",))
        new = self._fill(beside, self._merits(beside), self.slots[:place], self.slots[place:])
        return Edit([*self.slots[:place], new, *self.slots[place:]]) if new else None

    def _shift(self, weak: int) -> Edit | None:
        rest = self._drop(weak).slots
        rest.insert(self.generator.randint(0, len(rest)), self.slots[weak])
        return Edit(rest) if self.alphabet.admits(pieces_of(rest)) else None

    def _drop(self, weak: int) -> Edit:
        return Edit(self.slots[:weak] + self.slots[weak + 1 :])

    def _quote(self, _: int) -> Edit | None:
        """No gradient leads to a text that a move must hold, so the broken condition's own are tried."""
        if not (phrases := _phrases(self.trial)):
            return None
        tokenizer, length = self.alphabet.model.tokenizer, self.alphabet.length
        phrase = self.generator.choice(["", " "]) + self.generator.choice(phrases)
        added = new_slots(self.alphabet.model, tokenizer.decode_each(tokenizer.encode(phrase)[:length]))
        kept = self.slots[: length - len(added)]
        return Edit(self.generator.choice([kept + added, added + kept, added]))

    def _merits(self, slot: Slot) -> Tensor:
        """A new blend each time, since no one view of a place is right for long."""
        merits = slot.lasting + 0.7 * self.generator.random() * slot.latest
        if self.slots and self.generator.random() < 0.3:
            merits += self.generator.choice(self.slots).lasting
        return merits

    def _fill(self, place: Slot, merits: Tensor, before: list[Slot], after: list[Slot]) -> Slot | None:
        """The best piece that fits and has not been tried in the place."""
        merits = self.alphabet.select(merits)
        if not place.lasting.any() or self.generator.random() < 0.02:
            seeded = torch.Generator().manual_seed(self.generator.getrandbits(48))
            merits = torch.rand(len(merits), generator=seeded).to(merits.device)
        spent = place.tried | {place.piece}
        for move in self.alphabet.fitting(merits, pieces_of(before), pieces_of(after), spent):
            place.tried.add(move[len(before)])
            return place.holding(move[len(before)])
        place.tried.clear()
        return None


def _phrases(trial: Trial) -> list[str]:
    if trial.error:
        return []
    line, number = trial.round.broken
    ensure = trial.goal.map.program.instructions[line]
    assert isinstance(ensure, Ensure)
    phrases: list[str] = []
    for node in ast.walk(ensure.conditions[number].node):
        match node:
            case ast.Constant(str() as text):
                phrases.append(text)
            case ast.Name(name) if name in trial.round.registers:
                value = trial.round.registers[name]
                phrases += [value.value] if isinstance(value, Text) else value
    return [phrase for phrase in phrases if phrase not in trial.texts]
