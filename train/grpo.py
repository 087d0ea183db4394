"""Group Relative Policy Optimisation (Shao et al., 2024). Run it: `python train/grpo.py`."""

from torch import Tensor

from xentgym.train.command import run_script
from xentgym.train.experience import Experience
from xentgym.train.settings import Settings
from xentgym.train.trainer import EnvTrainer


class GRPO(EnvTrainer[Settings]):
    algorithm = "grpo"

    def advantages(self, experience: Experience) -> dict[str, Tensor]:
        """Every token of an episode gets how far its score is above the others on its map."""
        baseline, scale = self.baseline_and_scale(experience.trajectories)
        scores = experience.rewards().sum(1, keepdim=True)
        return {"advantages": (scores - baseline) / scale * experience.mask}


if __name__ == "__main__":
    run_script("grpo")
