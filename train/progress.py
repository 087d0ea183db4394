"""Shows a trainer's steps: as a bar in a terminal, and otherwise as ten lines."""

import math
from typing import Any, Self

from transformers import TrainerCallback

from xentgym.console import log, progress_bar


class StepProgress(TrainerCallback):
    def __init__(self, status: str) -> None:
        self.status, self.bar = status, progress_bar()
        self.job = self.bar.add_task(status)

    def __enter__(self) -> Self:
        self.bar.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.bar.stop()

    def on_train_begin(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self.bar.update(self.job, completed=state.global_step, total=state.max_steps)

    def on_step_end(self, args: Any, state: Any, control: Any, **_: Any) -> None:
        self.bar.update(self.job, description=self.status, completed=state.global_step)
        if self.bar.disable and state.global_step % math.ceil(state.max_steps / 10) == 0:
            log(f"{self.status}, step {state.global_step} of {state.max_steps}")
