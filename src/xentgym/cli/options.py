"""Options that several commands have."""

from typing import Annotated

from cyclopts import Parameter

from xentgym.envs.settings import EnvSettings
from xentgym.solvers.settings import SolverSettings

EnvOptions = Annotated[EnvSettings, Parameter(name="*")]
JsonFlag = Annotated[bool, Parameter(name="--json", negative=(), help="Print JSON.")]

DEFAULTS = EnvSettings()
SOLVER_DEFAULTS = SolverSettings()
