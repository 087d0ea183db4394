"""The HTTP routes, and what they refuse."""

import ipaddress
import json
import socket
import threading
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from importlib.resources import files
from pathlib import Path
from typing import Any

import uvicorn
from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from fastapi.responses import FileResponse, JSONResponse

from xentgym.console import log
from xentgym.endpoint import UNSCORED
from xentgym.envs.settings import EnvSettings
from xentgym.errors import XentgymError
from xentgym.eval.pages import STYLE
from xentgym.play.loading import load_policy
from xentgym.rewards.judge import DEFAULT_JUDGE, load_judge
from xentgym.web.judging import Echo, echo
from xentgym.web.table import Game, GameTable

MOST_BYTES = 1 << 18
_MOST_FOR_THE_JUDGE = 1 << 23
_SHOWN_FILES = (".html", ".json", ".jsonl", ".csv", ".svg", ".toml")
_OWN_PAGE = "default-src 'self'; frame-ancestors 'none'"
_STORED_PAGE = (
    "sandbox; default-src 'none'; style-src 'unsafe-inline'; img-src data:"  # anyone may have made it
)


def _refusal(status: int, message: str) -> Response:
    """In the form that OpenAI's client reads."""
    return JSONResponse({"error": {"message": message.encode(errors="replace").decode()}}, status)


def _is_loopback(host: str | None) -> bool:
    with suppress(ValueError):
        return ipaddress.ip_address(host or "").is_loopback
    return host == "localhost"


def _obstacle(request: Request, loopback: bool) -> Response | None:
    # Another site's page can send a form here, or give its own name this address.
    if loopback and not _is_loopback(request.url.hostname):
        return _refusal(403, "this server answers only to localhost")
    if request.method != "POST":
        return None
    if not request.headers.get("content-type", "").startswith("application/json"):
        return _refusal(415, "send application/json")
    most = _MOST_FOR_THE_JUDGE if request.url.path.startswith("/v1/") else MOST_BYTES
    if "transfer-encoding" in request.headers or int(request.headers.get("content-length", 0)) > most:
        return _refusal(413, f"a request states its length, and has at most {most} bytes")
    return None


def build_app(folder: Path, policies: Sequence[str], settings: EnvSettings, loopback: bool = True) -> FastAPI:
    app, root = FastAPI(openapi_url=None), folder.resolve()
    table, busy = GameTable(settings, policies), threading.Lock()  # models take one batch at a time
    judge = load_judge(
        settings.judge or DEFAULT_JUDGE, settings.judge_device or "auto", settings.judge_dtype or "float32"
    )
    table.state(Game(game="Title", moves=("",)))  # loads the judge, so that a mistake shows at once
    for name in policies:
        load_policy(name)

    @app.middleware("http")
    async def guard(request: Request, proceed: Callable[[Request], Awaitable[Response]]) -> Response:
        response = _obstacle(request, loopback) or await proceed(request)
        response.headers.setdefault("Content-Security-Policy", _OWN_PAGE)
        response.headers["X-Content-Type-Options"] = "nosniff"
        return response

    @app.exception_handler(XentgymError)
    def mistake(_: Request, error: XentgymError) -> Response:
        return _refusal(400, str(error))

    @app.exception_handler(RequestValidationError)
    def malformed(_: Request, error: RequestValidationError) -> Response:
        fault = error.errors()[0]
        return _refusal(400, f"`{fault['loc'][:2][-1]}`: {fault['msg']}")

    @app.get("/")
    def page() -> Response:
        return Response(files(__package__).joinpath("page.html").read_bytes(), media_type="text/html")

    @app.get("/page.js")
    def script() -> Response:
        return Response(files(__package__).joinpath("page.js").read_bytes(), media_type="text/javascript")

    @app.get("/page.css")
    def style() -> Response:
        return Response(
            STYLE.read_bytes() + files(__package__).joinpath("page.css").read_bytes(), media_type="text/css"
        )

    @app.get("/api/offer")
    def offer() -> dict[str, Any]:
        return table.offer()

    @app.post("/api/play")
    def play(game: Game) -> Response:
        with busy:
            return _json(table.state(game))

    @app.post("/api/hint")
    def hint(game: Game) -> Response:
        with busy:
            return _json({"move": table.hint(game)})

    def is_shown(path: Path) -> bool:
        return path.is_relative_to(root) and path.suffix in _SHOWN_FILES and path.is_file()

    @app.get("/api/runs")
    def runs() -> Response:
        reports = sorted(path for path in root.rglob("report.html") if is_shown(path.resolve()))
        return _json(
            [
                [file.relative_to(root).as_posix() for file in (path, *own) if is_shown(file.resolve())]
                for path in reports
                for own in [sorted([*path.parent.glob("*.json"), *path.parent.glob("tables/*.csv")])]
            ]
        )

    @app.get("/runs/{name:path}")
    def stored(name: str) -> Response:
        with suppress(OSError, ValueError, RuntimeError):
            if is_shown(path := (root / name).resolve()):
                return FileResponse(path, headers={"Content-Security-Policy": _STORED_PAGE})
        return _refusal(404, "there is no such file in the served folder")

    @app.get("/v1/models")
    def models() -> dict[str, Any]:
        return {"object": "list", "data": [{"id": judge.name, "object": "model"}]}

    @app.post("/v1/completions")
    def completions(body: Echo, request: Request) -> Response:
        with busy:
            return _json(echo(judge, body, request.headers.get(UNSCORED)))

    return app


def _json(content: Any) -> Response:
    """In ASCII, as a move may hold half of a character."""
    return Response(json.dumps(content), media_type="application/json")


def run_server(folder: Path, policies: Sequence[str], settings: EnvSettings, host: str, port: int) -> None:
    try:
        listener = socket.create_server(
            (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
        )
    except OSError as error:
        raise XentgymError(
            f"can't listen on {host}, port {port} ({error.strerror}); try another --port"
        ) from error
    with listener, suppress(KeyboardInterrupt):
        app = build_app(folder, policies, settings, _is_loopback(host))
        log(f"Serving on http://{f'[{host}]' if ':' in host else host}:{listener.getsockname()[1]}")
        uvicorn.Server(uvicorn.Config(app, log_level="warning")).run([listener])
