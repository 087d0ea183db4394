"""Reads run folders and evaluations as players, each with its rows by environment and item."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

from xentgym.errors import XentgymError
from xentgym.eval.evaluation import Row
from xentgym.eval.records import ITEMS
from xentgym.files import read_json, read_json_lines
from xentgym.folders import stored_settings
from xentgym.play.trajectory import FORMAT
from xentgym.seeds import digest

SOLVER = "solver"

_OF_A_GAME = ("judge", "rules", "rounds", "opponent", "program")
_OF_A_REWARD = ("reward", "rubric", "metric", "mode", "difficulty")


class Arena(NamedTuple):
    """An environment, under the settings that decide its scores. Only within one are players compared."""

    env: str
    settings: tuple[tuple[str, str], ...]


@dataclass(eq=False)
class Player:
    policy: str
    form: dict[str, Any]  # how it was asked
    name: str = ""
    base: str = ""  # the model that it is, or was trained from
    parameters: int | None = None  # outside the embeddings
    rows: dict[Arena, dict[str, Row]] = field(default_factory=dict)  # by the item's content
    results: list[dict[str, Any]] = field(default_factory=list)


def score_of(row: Row) -> float:
    seat = row.get("seat") or (row["steps"][0]["player"] if row["steps"] else "black")
    return float(row["scores"][seat])


def is_game(row: Row) -> bool:
    return "rules" in row


def cluster_of(item: str, row: Row) -> str:
    return str((row.get("puzzle") or {}).get("theme") or item)


def _arena(row: Row) -> Arena:
    options = row.get("options") or {}
    own = {name: row.get(name) for name in _OF_A_GAME} | {name: options.get(name) for name in _OF_A_REWARD}
    if options.get("mode") in ("pick", "score"):
        del own["judge"]  # only the solver's
    return Arena(row["env"], tuple((name, str(value)) for name, value in own.items() if value is not None))


def _item(row: Row) -> str:
    content = row.get("question") or row.get("stamp") or row.get("puzzle")
    return digest(ascii(content or (row.get("stories"), row.get("seed"), row.get("item"))))


def _rows(paths: Sequence[Path]) -> Iterator[Row]:
    for path in paths:
        for place, row in read_json_lines(path):
            if not isinstance(row, dict) or not {"env", "scores", "steps"} <= row.keys():
                raise XentgymError(f"{place} is not a trajectory")
            if row.get("format", FORMAT) > FORMAT:
                raise XentgymError(f"{place} is in format {row['format']}; upgrade xentgym to read it")
            yield row


def _player(policy: str, form: dict[str, Any], paths: Sequence[Path], **facts: Any) -> Player:
    player = Player(policy, form, **facts)
    for number, row in enumerate(_rows(paths)):
        options = row.get("options") or {}
        form |= {name: options[name] for name in ("shots", "shuffle") if options.get(name)}
        identified = row.keys() & {"question", "stamp", "puzzle", "stories", "item"}
        player.rows.setdefault(_arena(row), {})[_item(row) if identified else str(number)] = row
    return player


def _read(folder: Path) -> list[Player]:
    if config := stored_settings(folder, "algorithm"):
        if not (folder / "summary.json").exists():
            raise XentgymError(f"{folder} is not finished; run its command again")
        stages = {"before": config["policy"], "after": str(folder)}
        return [
            _player(
                name, {"template": True}, sorted(folder.glob(f"held_out/{stage}-*")), base=config["policy"]
            )
            for stage, name in stages.items()
        ]
    if not ((config := stored_settings(folder, "evaluated")) and (folder / "results.json").exists()):
        raise XentgymError(f"{folder} is no finished run, evaluation or folder of scores_*.json files")
    results = read_json(folder / "results.json")
    asked = ("template", "free", "method", "temperature", "may_stop", "may_repeat")
    form = {name: config[name] for name in asked if config.get(name)}
    form |= {"conventions": "upstream"} if config.get("conventions") == "upstream" else {}
    form |= {name: config[name] for name in ("solver", "budget") if name in config}
    form |= {"seed": config["seed"]} if config.get("temperature") else {}
    facts = {"base": results.get("base", config["policy"]), "parameters": results.get("parameters")}
    paths = [path for path in [folder / ITEMS] if path.exists()]
    return [_player(config["policy"], form, paths, results=results["results"], **facts)]


def read_players(folders: Sequence[Path]) -> list[Player]:
    """The folders of one policy, asked in one way, make one player."""
    players: dict[str, Player] = {}
    for each in (player for folder in folders for player in _read(folder)):
        policy = str(Path(each.policy).resolve()) if Path(each.policy).is_dir() else each.policy
        if all(is_game(row) for rows in each.rows.values() for row in rows.values()):
            each.form.pop("template", None)  # games always use it
        if (known := players.setdefault(ascii((policy, sorted(each.form.items()))), each)) is not each:
            known.policy, known.parameters = each.policy, known.parameters or each.parameters
            known.results += each.results
            for arena, rows in each.rows.items():
                known.rows.setdefault(arena, {}).update(rows)
    _name(list(players.values()))
    return list(players.values())


def _name(players: list[Player]) -> None:
    shorts = Counter(Path(policy).name for policy in {player.policy for player in players})
    forms = Counter(player.policy for player in players)
    for player in players:
        short = Path(player.policy).name
        form = ", ".join(name if value is True else f"{name} {value}" for name, value in player.form.items())
        player.name = short if shorts[short] == 1 else player.policy
        player.name += f" ({form or 'plain'})" if forms[player.policy] > 1 else ""
