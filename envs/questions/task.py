"""One split of some quizzes, as an environment."""

import copy
import random
from collections.abc import Collection, Mapping, Sequence
from functools import cached_property
from typing import Any, NamedTuple, Self

from xentgym.console import log_once
from xentgym.endpoint import Endpoint
from xentgym.envs.contract import LegalMove, Task, Turn
from xentgym.envs.questions.episode import Pay, QuestionEpisode
from xentgym.envs.questions.prompts import Shot, UpstreamShots, show, solved, upstream_order
from xentgym.envs.questions.quiz import Question, Quiz
from xentgym.envs.splits import check_split, split_of
from xentgym.errors import XentgymError
from xentgym.rewards.judge import DEFAULT_JUDGE, load_judge
from xentgym.rewards.judged import AGREES, ChatGrader, parse_weights

_ANSWER_TOKENS = (30, 256)  # the least and the most that a quiz advises for a written answer
_NAMED_ROWS = 3


class Entry(NamedTuple):
    quiz: Quiz
    number: int  # in the quiz
    id: str

    @property
    def question(self) -> Question:
        return self.quiz.questions[self.number]


class QuestionTask(Task):
    is_users = True

    def __init__(
        self,
        name: str,
        quizzes: Sequence[Quiz],
        source: str,
        split: str = "train",
        shots: int = 0,
        shuffle: bool | None = None,
        max_characters: int | None = None,
        reward: str | Mapping[str, float] = "match",
        rubric: str | Sequence[str] = AGREES,
        grader: str | None = None,
        judge: str = DEFAULT_JUDGE,
        judge_device: str = "auto",
        judge_dtype: str = "float32",
    ) -> None:
        check_split(split)
        weights, criteria = parse_weights(reward), (rubric,) if isinstance(rubric, str) else tuple(rubric)
        if shots < 0:
            raise XentgymError("shots must be 0 or more")
        if not criteria or not all(criterion.strip() for criterion in criteria):
            raise XentgymError("a rubric is one or more statements about the answer")
        if "rubric" not in weights and (grader or criteria != (AGREES,)):
            raise XentgymError("a rubric or a grader needs the reward `rubric`; add --reward rubric")
        self.name, self.quizzes, self.source, self.shots = name, tuple(quizzes), source, shots
        self._shuffle, self._max_characters = shuffle, max_characters
        if "bits" in weights or ("rubric" in weights and not grader):
            self.judge = load_judge(str(judge), judge_device, judge_dtype)
        asked = ChatGrader(Endpoint.at(grader, "XENTGYM_GRADER_API_KEY")) if grader else None
        self.pay = Pay(weights, criteria, self.judge, asked)
        self._written = {quiz: _written_answer(quiz) for quiz in quizzes}
        self._upstream_shots = {quiz: UpstreamShots(quiz.questions, shots) for quiz in quizzes if shots}
        self._everything = [
            Entry(quiz, number, quiz.id_of(question))
            for quiz in quizzes
            for number, question in enumerate(quiz.questions)
        ]
        self._fitting = [entry for entry in self._everything if self._fits(entry.question)]
        self._enter(split)
        self._report()

    def _fits(self, question: Question) -> bool:
        length = len(question.input) + sum(map(len, question.choices))
        return length <= (self._max_characters or length)

    def _enter(self, split: str) -> None:
        """Outside `all`, the order is that of a hash, so that the first items are a fair sample."""
        self.split, self.entries = split, self._fitting
        if split != "all":
            own = (entry for entry in self._fitting if split_of(entry.question.key) == split)
            distinct = {e.id: e for e in own if not (split == "train" and e.question.fault)}
            self.entries = [distinct[each] for each in sorted(distinct)]

    def _report(self) -> None:
        if bad := self.bad_rows:
            named = "; ".join(bad[:_NAMED_ROWS]) + "; ..." * (len(bad) > _NAMED_ROWS)
            log_once(f"warning: {self.name} has bad rows, kept out of training ({len(bad)} in all): {named}")
        if long := len(self._everything) - len(self._fitting):
            log_once(f"{self.name}: leaving out {long} questions of over {self._max_characters} characters")

    @property
    def bad_rows(self) -> list[str]:
        return [row for quiz in self.quizzes for row in quiz.bad_rows]

    def in_split(self, split: str) -> Self:
        other = copy.copy(self)
        other._enter(split)
        return other

    def __len__(self) -> int:
        return len(self.entries)

    def sample(self, limit: int | None) -> list[int]:
        """Item numbers. In `all`, BIG-bench's choice: an equal share of each quiz, and at least one."""
        if self.split != "all" or limit is None:
            return list(range(len(self))[:limit])
        items = {(entry.quiz, entry.number): item for item, entry in enumerate(self.entries)}
        ordered = (
            [items[quiz, n] for n in upstream_order(len(quiz.questions)) if (quiz, n) in items]
            for quiz in self.quizzes
        )
        return sorted(item for own in ordered for item in own[: max(1, limit // len(self.quizzes))])

    def start(self, seed: int, item: int | None = None, question: str | None = None) -> QuestionEpisode:
        entry = self._choose(seed, item) if question is None else self.find(question)
        quiz, asked, generator = entry.quiz, entry.question, random.Random(f"{seed} {entry.id}")
        shuffler = generator if (self.split == "train" if self._shuffle is None else self._shuffle) else None
        shown = show(quiz.layout, asked, shuffler)
        prompt = solved(quiz.layout, self._shots(entry, generator), shuffler) + shown.block
        match = None if quiz.by_choice and asked.has_right_choice else quiz.match
        # Sorted, since a file often has the right choice first.
        legal = self._written[quiz] if match else LegalMove(choices=tuple(sorted(shown.labels)))
        alone = (quiz.layout.task_prefix + shown.block).strip().removesuffix("\nA:")
        turn = Turn(prompt, LegalMove() if self.pay.judged else legal)
        identity = {"seed": seed, "question": entry.id}
        return QuestionEpisode(turn, alone, asked, shown, quiz.reading, match, self.pay, identity)

    def restart(self, row: Mapping[str, Any]) -> QuestionEpisode:
        if row["question"] is None:
            raise XentgymError(f"a row for {self.name} needs the `question` that a trajectory or a hint has")
        return self.start(row["seed"], question=row["question"])

    def written_answer(self, quiz: Quiz) -> LegalMove:
        return self._written[quiz]

    def _choose(self, seed: int, item: int | None) -> Entry:
        if not self.entries:
            raise XentgymError(
                f"the {self.split} split of {self.name} has none of its {len(self._everything)} questions; "
                "give more, or outside training use the split `all`"
            )
        self.check_item(item)
        return random.Random(seed).choice(self.entries) if item is None else self.entries[item]

    @cached_property
    def _by_id(self) -> dict[str, Entry]:
        return {entry.id: entry for entry in reversed(self._everything)}

    def find(self, question: str) -> Entry:
        """By its id, in any split."""
        if question not in self._by_id:
            raise XentgymError(f"{self.source} has no question {question!r}; it may have been edited since")
        return self._by_id[question]

    @cached_property
    def _teaching(self) -> dict[Quiz, list[Question]]:
        pools: dict[Quiz, list[Question]] = {quiz: [] for quiz in self.quizzes}
        for entry in self.in_split("train").entries:
            pools[entry.quiz].append(entry.question)
        return pools

    @cached_property
    def _places(self) -> dict[tuple[Quiz, str], list[int]]:
        """In the teaching pools, by content key."""
        places: dict[tuple[Quiz, str], list[int]] = {}
        for quiz, pool in self._teaching.items():
            for place, question in enumerate(pool):
                places.setdefault((quiz, question.key), []).append(place)
        return places

    def _shots(self, entry: Entry, generator: random.Random) -> list[Shot]:
        """Upstream's in `all`. Elsewhere they are from the training split, and never ask the same."""
        if not self.shots:
            return []
        if self.split == "all" and len(entry.quiz.questions) > self.shots:
            return self._upstream_shots[entry.quiz][entry.number]
        pool, alike = self._teaching[entry.quiz], self._places.get((entry.quiz, entry.question.key), [])
        if len(pool) - len(alike) < self.shots:
            raise XentgymError(
                f"{entry.quiz.name} has too few other examples for {self.shots} shots; ask for fewer"
            )
        # Places in the pool without those alike, since copying a large pool would dwarf the episode.
        places = generator.sample(range(len(pool) - len(alike)), self.shots)
        for skipped in alike:
            places = [place + (place >= skipped) for place in places]
        return [(pool[place], generator.randrange(len(pool[place].targets))) for place in places]

    def longest(self) -> QuestionEpisode:
        """Its shots are the longest too."""
        lengths = [
            len(show(e.quiz.layout, e.question, None).block.encode(errors="replace")) for e in self.entries
        ]
        episode = self.start(0, item=lengths.index(max(lengths, default=0)) if lengths else None)
        if self.shots:
            quiz = self.find(episode.identity["question"]).quiz
            longest = sorted(self._teaching[quiz], key=lambda q: len(q.input.encode(errors="replace")))
            prompt = solved(quiz.layout, [(q, 0) for q in longest[-self.shots :]], None) + episode.shown.block
            episode.asked = Turn(prompt, episode.asked.legal)
        return episode

    def options(self) -> dict[str, Any]:
        """As `QuestionSettings` has them."""
        return {
            "shots": self.shots,
            "shuffle": self._shuffle,
            "max_characters": self._max_characters,
            "reward": ",".join(f"{name}={weight}" for name, weight in self.pay.weights.items()),
            "rubric": list(self.pay.rubric),
            "grader": str(self.pay.grader.endpoint) if self.pay.grader else None,
        }

    def settings(self) -> dict[str, Any]:
        return {
            "canary": next((quiz.canary for quiz in self.quizzes if quiz.canary), None),
            "source": self.source,
            "split": self.split,
            "options": self.options(),
            "judge": self.judge.name if self.judge else None,
            "judge_revision": self.judge.tokenizer.revision if self.judge else None,
        }

    def identify(self, item: int) -> dict[str, Any]:
        return {"question": self.entries[item].id}

    def cluster(self, item: int) -> str:
        return self.entries[item].question.key

    def content_keys(self) -> Collection[str]:
        return dict.fromkeys(entry.question.key for entry in self.entries).keys()

    def fingerprint(self) -> list[str]:
        return [
            *(ascii((q.layout, q.reading, q.preferred)) for q in self.quizzes),
            *(e.id for e in self.entries),
        ]

    def without(self, content_keys: Collection[str]) -> Self:
        rest = copy.copy(self)
        rest.entries = [entry for entry in self.entries if entry.question.key not in content_keys]
        return rest


def _written_answer(quiz: Quiz) -> LegalMove:
    """The same for all the quiz's questions, so that it gives no answer away."""
    targets = [target.strip() for question in quiz.questions for target in question.targets]
    longest = 1 + max(
        len(target.encode(errors="replace")) for target in targets
    )  # a token has a byte or more
    end = quiz.reading.end
    return LegalMove(
        max_tokens=max(longest, _ANSWER_TOKENS[0]) if longest <= _ANSWER_TOKENS[1] else None,
        stop=None if end and any(end in target for target in targets) else end,
    )
