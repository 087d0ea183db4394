"""What a player is shown: the observation, and the limits on its move."""

import json
from dataclasses import replace

from xentgym.envs.contract import LegalMove
from xentgym.envs.xent.analysis import move_limits
from xentgym.envs.xent.briefing import briefing, in_words
from xentgym.envs.xent.functions import as_words, plain
from xentgym.envs.xent.program import Ensure
from xentgym.envs.xent.round import MOST_REJECTIONS, Move, Round
from xentgym.envs.xent.values import ALL_SEEING, Stored, Text
from xentgym.rewards.amount import Answers


def _quoted(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _own(moves: list[Move], player: str) -> str:
    return ", ".join(_quoted(move.text) for move in moves if move.player == player)


def _shown(value: Stored) -> str:
    return value.value if isinstance(value, Text) else _quoted(value)


def visible(played: Round, player: str) -> list[tuple[str, Stored]]:
    """Values with their labels."""
    written = played.map.program.labels or [(None, name, name) for name in played.registers]
    labels = {name: label for reader, name, label in written if reader in (None, player)}
    registers = [
        (label, played.registers[name]) for name, label in labels.items() if played.sees(player, name)
    ]
    glimpses = [("Revealed", value) for seer, value in played.glimpses if seer == player]
    return [(label, value) for label, value in registers + glimpses if plain(value)]


def results(rounds: list[Round], player: str, answers: Answers) -> list[str]:
    """Each finished round's moves and score, and the last one's score token by token."""
    lines = [
        f"Round {played.number + 1}: {_own(played.moves, player) or 'no move'} "
        + (f"({played.forfeiter} forfeited) " if played.forfeiter else "")
        + f"scored {played.scores(answers)[player]:+.2f}."
        for played in rounds
    ]
    last = rounds[-1]
    known = {plain(value) for _, value in visible(last, player)}
    known.update(move.text for move in last.moves if move.player == player)
    for payment in last.payments:
        sign = payment.signs.get(player)
        for term, bits in (payment.amount * sign).bits_by_token(answers).items() if sign else ():
            if len(bits) and (player in ALL_SEEING or term.text in known):
                tokens = zip(last.map.judge.scored_tokens(term), bits, strict=True)
                lines.append("Bits by token: " + " ".join(f"{_quoted(t)}{b + 0:+.1f}" for t, b in tokens))
    return lines


def observation(rounds: list[Round], round_count: int, answers: Answers) -> str:
    *finished, current = rounds
    elicit, program = current.elicit, current.map.program
    player = elicit.player
    parts = [briefing(program, player)]
    parts += [f"{label}:\n{_shown(value)}" for label, value in visible(current, player)]
    if finished:
        parts.append("\n".join(results(finished, player, answers)))
    if round_count > 1:
        parts.append(f"This is round {current.number + 1} of {round_count}. Your best round counts.")
    if earlier := _own(current.moves, player):
        parts.append(f"Your moves so far: {earlier}")
    if current.rejected:
        line, number = current.broken
        ensure = program.instructions[line]
        assert isinstance(ensure, Ensure)
        reason = program.reasons.get(line) or f"It must hold that {in_words(ensure.conditions[number].node)}."
        parts.append(
            f"{_own(current.rejected, player)} was rejected. {reason} "
            f"Tries left: {MOST_REJECTIONS + 1 - current.failures[line]}; then you score {program.forfeit:g}."
        )
    register = "" if program.briefing(player) else f" {elicit.registers[current.taken]}"
    parts.append(f"Your move{register}, in at most {elicit.max_tokens} tokens:")
    return "\n\n".join(parts)


def legal_move(current: Round) -> LegalMove:
    elicit, on = current.elicit, current.map
    legal = LegalMove(elicit.max_tokens, fill=True)
    for limit in move_limits(on.program, current.line, elicit.registers[current.taken]):
        if not all(current.sees(elicit.player, register) for register in limit.registers):
            continue  # the limit would give a hidden text away
        value = limit.value.evaluate(current.scope({}))
        if limit.kind == "ban":
            legal = replace(legal, bans=(*legal.bans, on.rules.ban.of(plain(value))))
        elif limit.kind == "words":
            encode = on.judge.tokenizer.encode
            costs = {
                word: max(len(encode(word)), len(encode(" " + word))) for word in as_words(value) if word
            }
            legal = replace(legal, words=tuple(costs.items()))
        elif limit.kind == "characters":
            legal = replace(legal, characters=frozenset(value.value))
        elif isinstance(value, tuple):
            legal = replace(legal, choices=value)
    return legal
