"""`xentgym serve` and the reports, over HTTP and in a real browser."""

import csv
import http.client
import json
import shutil
from contextlib import closing

import gymnasium
import pytest
from playwright.sync_api import expect, sync_playwright
from servers import app_serving, serving

from xentgym.cli import main
from xentgym.endpoint import UNSCORED
from xentgym.envs.settings import EnvSettings
from xentgym.errors import XentgymError
from xentgym.eval.charts import Chart, Line, heat_svg
from xentgym.eval.intervals import Estimate
from xentgym.eval.pages import write_report
from xentgym.eval.report import Cell, Table
from xentgym.files import read_json
from xentgym.web.server import MOST_BYTES, build_app

MARKUP = '</td><img src=x onerror="document.title=1"><script>document.title=1</script> $x^$ {{ 7*7 }}'

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def folder(tmp_path_factory, tiny):
    """It holds a run on stories full of markup, and a link to a file outside it."""
    root = tmp_path_factory.mktemp("served")
    (root / "stories.txt").write_text(
        "\n\n".join(f"<b>{n}</b> <script>document.title={n}</script>" for n in range(60))
    )
    models = f"--policy {tiny} --judge {tiny} --stories {root}/stories.txt"
    small = "--max-steps 4 --per-device-train-batch-size 4 --eval-limit 3 --warm-start 0"
    main(
        [*f"train grpo --env Title {models} {small} --output-dir".split(), str(root / "runs" / "a <i>run #1")]
    )
    (root / "private.json").write_text("{}")
    (root / "runs" / "link.json").symlink_to(root / "private.json")
    return root / "runs"


@pytest.fixture(scope="module")
def address(folder, tiny):
    with app_serving(build_app(folder, [str(folder / "a <i>run #1")], EnvSettings(judge=tiny))) as url:
        yield url


@pytest.fixture(scope="module")
def browser():
    if not (chromium := shutil.which("chromium")):
        pytest.skip("Chromium is not installed")
    with (
        sync_playwright() as playwright,
        closing(playwright.chromium.launch(executable_path=chromium)) as opened,
    ):
        yield opened


@pytest.fixture
def page(browser):
    errors = []
    with closing(browser.new_page()) as opened:
        opened.on("pageerror", errors.append)
        yield opened
    assert not errors


def send(address, path, body=None, **headers):
    with closing(http.client.HTTPConnection(address.removeprefix("http://"))) as connection:
        headers = {"Content-Type": "application/json"} | {k.replace("_", "-"): v for k, v in headers.items()}
        connection.request("GET" if body is None else "POST", path, body and json.dumps(body), headers)
        response = connection.getresponse()
        return response.status, response.read().decode()


def test_a_move_is_scored_by_token_and_a_hint_beats_it(page, address, tiny):
    page.goto(address)
    expect(page.locator("#observation")).to_contain_text("Story:")
    page.fill("#move", MARKUP)
    page.press("#move", "Enter")
    expect(page.locator(".play .move")).to_contain_text("</td><")
    score = float(page.locator(".play h3 span").last.inner_text())
    bits = page.eval_on_selector_all(".tokens span", "spans => spans.map(span => parseFloat(span.title))")
    assert len(bits) > 20 and sum(bits) == pytest.approx(score, abs=0.2)
    colours = page.eval_on_selector_all(
        ".tokens span", "s => s.map(e => getComputedStyle(e).backgroundColor)"
    )
    assert len(set(colours)) > 3 and page.title() == "xentgym" and not page.locator("img").count()
    page.click("#hint")
    expect(page.locator("#move")).not_to_have_value(MARKUP)
    page.click("#play")
    expect(page.locator(".play .move")).not_to_contain_text("</td><")
    assert float(page.locator(".play h3 span").last.inner_text()) > score


def test_a_trained_policy_plays_the_other_seat_or_the_same_map(page, address):
    page.goto(address)
    page.select_option("#opponent", index=1)
    page.click("#play")
    expect(page.locator(".play h3").last).to_contain_text("a <i>run #1")
    page.select_option("#game", "Tug")
    page.select_option("#seat", "white")
    expect(page.locator("#observation")).to_contain_text("Rival's half")
    page.fill("#move", "harbour")
    page.click("#play")
    expect(page.locator(".play h3").last).to_contain_text("You as white")
    assert sum(map(float, page.locator(".play h3 span:last-child").all_inner_texts())) == 0


def test_a_pasted_game_is_played_and_its_fault_is_located(page, address):
    page.goto(address)
    page.click("summary")
    page.fill("#code", "elicit(x, 3)\nreward(oops(x))")
    page.click("#use")
    expect(page.locator("#status")).to_contain_text("line 2, column 8: unknown function")
    page.fill("#code", "# instructions: <b>Twice</b>\nelicit(x, y, 3)\nreward(len(x + y))")
    page.click("#use")
    for move, shown in (("ab", "<b>Twice</b>"), ("c", 'so far: "ab"')):
        expect(page.locator("#observation")).to_contain_text(shown)
        page.fill("#move", move)
        page.click("#play")
    expect(page.locator(".play h3")).to_contain_text("+3.00")


def test_a_runs_report_is_browsed_and_also_opens_offline(page, address, folder):
    page.goto(address)
    page.get_by_text("a <i>run #1", exact=True).click()
    expect(page.locator("h1")).to_contain_text("GRPO")
    page.context.set_offline(True)
    requests = []
    page.on("request", lambda request: requests.append(request.url))
    page.goto((folder / "a <i>run #1" / "report.html").as_uri())
    assert all(url.startswith(("file:", "data:")) for url in requests)
    assert page.locator(".plays").first.locator("h3 span:first-child").all_inner_texts() == [
        "Untrained",
        "Trained",
        "Solver",
    ]
    assert (
        "<script>" in page.locator(".prompt").first.inner_text()
        and "</script>" in page.locator(".tokens").first.inner_text()
    )
    assert (
        not page.locator("script, b").count()
        and page.locator("img").evaluate("image => image.naturalWidth") > 100
    )


def test_text_stays_text_in_tables_charts_and_csv(page, tmp_path):
    texts = [MARKUP, '=HYPERLINK("x")', "+1+1", " @SUM(A1)", "-2+3", "\t=1", 'a,"b"\nc', "lone \ud800", "_嵐"]
    table = Table(
        MARKUP, ["=name", "score"], [[text, Cell.of(Estimate(-1.5, (-2.0, -1.0)))] for text in texts], True
    )
    chart = Chart(MARKUP, "x", "y", [Line(text, [(0, 0), (1, 1)]) for text in texts])
    write_report(tmp_path, MARKUP, [table], [chart], canary="CANARY")
    page.goto((tmp_path / "report.html").as_uri())
    assert (
        page.title() == page.locator("td").first.inner_text() == MARKUP and not page.locator("script").count()
    )
    assert page.locator("img").evaluate("image => image.naturalWidth") > 100
    assert "<script" not in heat_svg(table) and "&lt;script" in heat_svg(table)
    (path,) = tmp_path.glob("tables/*.csv")
    header, *rows, canary = csv.reader(path.open(encoding="utf-8-sig", newline=""))
    assert header == ["'=name", "score", "score, low", "score, high"] and canary == ["CANARY"]
    assert [row[0] for row in rows[:7]] == [MARKUP, *("'" + text for text in texts[1:6]), texts[6]]
    assert {tuple(row[1:]) for row in rows} == {("-1.5", "-2.0", "-1.0")}
    assert [row[0] for row in read_json(tmp_path / "tables.json")["tables"][0]["rows"]] == texts


@pytest.mark.parametrize(
    "name",
    [
        "../private.json",
        "%2e%2e/private.json",
        "link.json",
        "/{root}/private.json",
        "a%00.json",
        "a%20%3Ci%3Erun%20%231/adapter_model.safetensors",
    ],
)
def test_nothing_outside_the_folder_is_read(name, address, folder):
    assert send(address, "/runs/" + name.format(root=folder.parent))[0] == 404
    assert send(address, "/runs/a%20%3Ci%3Erun%20%231/summary.json")[0] == 200


@pytest.mark.parametrize(
    ("body", "headers", "status", "cause"),
    [
        ({"game": "Tug", "opponent": "openai-community/gpt2"}, {}, 400, "started with"),
        ({"game": "Title", "judge": "openai-community/gpt2"}, {}, 400, "`judge`"),
        ({"game": "examples/note.xent"}, {}, 400, "no game"),
        ({"game": "Title", "budget": 129}, {}, 400, "`budget`"),
        ({"game": "Title", "moves": ["a", "b"]}, {}, 400, "is over"),
        ({"game": "Title"}, {"Content_Length": str(MOST_BYTES + 1)}, 413, "at most"),
        ({"game": "Title"}, {"Content_Type": "text/plain"}, 415, "application/json"),
        ({"game": "Title"}, {"Host": "example.test"}, 403, "localhost"),
    ],
)
def test_a_request_past_a_limit_is_refused(body, headers, status, cause, address):
    for route in ("/api/play", "/api/hint"):
        found, text = send(address, route, body, **headers)
        assert found == status and cause in text


def test_a_served_judge_matches_the_local_one_and_trains_a_policy(address, tiny, command, refusal, tmp_path):
    served, rewards = f"{address}/v1#{tiny}", []
    for judge in (tiny, served):
        envs = gymnasium.make_vec("xentgym/Infill-v0", 4, judge=judge)
        envs.reset(seed=0)
        rewards.append(envs.step(["", "a", "storm at sea", "嵐 <|endoftext|>"])[1])
    assert rewards[1] == pytest.approx(rewards[0], abs=1e-3) and rewards[0].all()
    small = [
        "--max-steps",
        2,
        "--per-device-train-batch-size",
        4,
        "--eval-limit",
        2,
        "--output-dir",
        tmp_path,
    ]
    command("train", "ppo", "--policy", tiny, "--judge", served, *small)
    plays = min(tmp_path.glob("trajectories/*"))
    assert "judged by an endpoint" in refusal("score", "Condense", "--plays", plays)
    assert "judge's weights" in refusal("solve", "Title", "--judge", served, "--out", tmp_path / "h.jsonl")


def test_a_served_judge_skips_the_tokens_that_a_header_names(address, tiny):
    def echoed(**headers):
        body = {"model": tiny, "prompt": [[5, 6, 7, 8], [5, 9]], "echo": True}
        status, text = send(address, "/v1/completions", body, **headers)
        return (
            [c["logprobs"]["token_logprobs"] for c in json.loads(text)["choices"]] if status == 200 else text
        )

    whole, part = echoed(), echoed(**{UNSCORED: "3,1"})
    assert [values.count(None) for values in whole + part] == [1, 1, 3, 1]
    assert [part[0][3], part[1][1]] == pytest.approx([whole[0][3], whole[1][1]], abs=1e-4)
    assert all(UNSCORED in echoed(**{UNSCORED: bad}) for bad in ("3", "0,1", "-1,1", "a,b"))


def test_a_server_that_gives_no_log_probabilities_is_an_error_and_no_score(tiny):
    def respond(path, headers, body):
        return 200, {
            "choices": [{"index": n, "text": "", "logprobs": None} for n in range(len(body["prompt"]))]
        }

    with serving(respond) as url:
        env = gymnasium.make("xentgym/Title-v0", judge=f"{url}/v1#{tiny}")
        env.reset(seed=0)
        with pytest.raises(XentgymError, match="does not return its prompts' log-probabilities"):
            env.step("a move")
