"""Local search: one edit at a time, kept if it helps."""

from torch import Tensor

from xentgym.solvers.edits import Editor
from xentgym.solvers.search import Search, Steps, with_move
from xentgym.solvers.slots import Slot, new_slots, pieces_of, take_grades
from xentgym.solvers.trials import Attempt

_EDITS_A_GRADIENT = 8
_HEAT = 0.15  # at first, a step down of this share of an edit's typical loss is often taken
_TRIES = 50  # to find an edit that is new


def polish(search: Search, totals: dict[int, Tensor]) -> Steps:
    """`totals` has, by move, the sums of the grades that are already known."""
    current, generator, model = search.best, search.generator, search.goal.map.judge.model
    slots: dict[int, list[Slot]] = {}
    seen = {found.play for found in search.legal.values()}
    graded, edits_since, typical_loss = None, _EDITS_A_GRADIENT, 0.0
    while numbers := search.own_moves(current):
        for number in set(numbers) - slots.keys():
            slots[number] = new_slots(model, current.play[number], totals.get(number))
        if edits_since >= _EDITS_A_GRADIENT and graded != current.play and search.left > 4:
            (result,) = yield [Attempt(current.play, gradient=True)]
            for number, grades in enumerate(result.grades):
                if slots.get(number):
                    take_grades(model, slots[number], grades)
            graded, edits_since = current.play, 0
        for _ in range(_TRIES):
            number = generator.choice(numbers)
            editor = Editor(current, search.alphabet(current, number), slots[number], generator)
            edit = editor.propose(typical_loss)
            if edit and (play := with_move(current.play, number, pieces_of(edit.slots))) not in seen:
                break
        else:
            return
        seen.add(play)
        edits_since += 1
        (result,) = yield [Attempt(play)]
        accepted = result.trial.rank > current.rank
        if result.trial.rank[:2] == current.rank[:2]:  # both legal, or both break one condition
            loss = current.rank[2] - result.trial.rank[2]
            typical_loss += (abs(loss) - typical_loss) / 8
            edit.learn(loss)
            accepted = loss <= _HEAT * typical_loss * search.left / search.budget * generator.expovariate(1)
        if accepted:
            current, slots[number] = result.trial, edit.slots
            slots = {n: own for n, own in slots.items() if n < len(current.play)}
