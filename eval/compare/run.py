"""A whole comparison, from folders to a report."""

from collections.abc import Sequence
from pathlib import Path

from xentgym.errors import XentgymError
from xentgym.eval.compare.agreement import correlation_table, hard_table
from xentgym.eval.compare.contests import contests_of
from xentgym.eval.compare.leaderboard import game_tables, leaderboard, round_curves
from xentgym.eval.compare.players import read_players
from xentgym.eval.compare.published import own_entries, read_entries, score_files
from xentgym.eval.compare.questions import bias_table, calibration, format_table
from xentgym.eval.compare.scaling import beside_published, scaling_charts, scaling_table
from xentgym.eval.pages import write_report
from xentgym.eval.report import Table, canary_of
from xentgym.files import write_json
from xentgym.folders import check_vacant, stored_settings
from xentgym.play.trajectory import FORMAT


def compare(paths: Sequence[Path], folder: Path) -> list[Table]:
    """Returns the main tables. The report has all."""
    if missing := [path for path in paths if not path.exists()]:
        raise XentgymError(f"there is nothing at {missing[0]}")
    if not stored_settings(folder, "compared"):  # an earlier comparison holds nothing of its own
        check_vacant(folder)
    files = {path: [] if (path / "config.json").exists() else score_files(path) for path in paths}
    players = read_players([path for path in paths if not files[path]])
    entries = [entry for own in files.values() for file in own for entry in read_entries(file)]
    entries += own_entries(players)
    contests = contests_of(players)
    reliability, diagrams = calibration(players)
    main = [
        leaderboard(contests),
        *game_tables(contests, players),
        format_table(contests),
        scaling_table(entries),
        bias_table(players, entries),
    ]
    more = [hard_table(contests), correlation_table(contests), beside_published(entries), reliability]
    if not any(table.rows for table in main + more):
        raise XentgymError("these have no item in common; evaluate them on one environment and split")
    write_json(
        folder / "config.json", {"format": FORMAT, "compared": [str(path.resolve()) for path in paths]}
    )
    charts = round_curves(contests) + scaling_charts(entries) + diagrams
    canary = canary_of([row for contest in contests for row in contest.rows(next(iter(contest.scores)))[:1]])
    write_report(folder, "Comparison", [table for table in main + more if table.rows], charts, canary=canary)
    return [table for table in main if table.rows]
