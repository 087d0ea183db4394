"""A model behind an OpenAI-compatible server. Its key is read from the environment, and is kept nowhere."""

import math
import os
import re
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from typing import Any, Self
from urllib.parse import urlsplit

from xentgym.errors import ModelError, first_line

# A header: how many tokens at the start of each prompt need no log-probability. Other servers ignore it.
UNSCORED = "Xentgym-Unscored"

_Pair = tuple[tuple[int, ...], tuple[int, ...]]  # a context and a text
_OPENAI = "api.openai.com"
_LOOPBACK = ("localhost", "127.0.0.1", "::1")
_ADDRESS = re.compile(r"(?i)https?://(?:[\w.-]+|\[[0-9a-f:]+\])(?::\d+)?(?:/[^?@\s]*)?")
_RETRIES = 4
_PROMPTS_A_REQUEST = 128


def is_endpoint(name: str) -> bool:
    return name.lower().startswith(("http://", "https://"))


@dataclass(frozen=True)
class Completion:
    prompt: str
    max_tokens: int
    temperature: float = 0.0
    seed: int = 0


@dataclass(frozen=True)
class Endpoint:
    url: str
    model: str
    chat: bool  # otherwise the prompt is plain text to continue
    key_variable: str
    concurrency: int = 8

    @classmethod
    def at(cls, address: str, key_variable: str = "XENTGYM_API_KEY", concurrency: int = 8) -> Self:
        """From `URL#MODEL`. The model may be left out if the server has only one."""
        url, _, model = address.partition("#")
        if not _ADDRESS.fullmatch(url):  # not quoted, as it may hold a key
            raise ModelError(
                "an endpoint is http(s)://HOST/v1#MODEL, with no password or query; "
                f"put its key in {key_variable}"
            )
        url = url.rstrip("/").removesuffix("/chat/completions")
        base = url.removesuffix("/completions")
        endpoint = cls(base, model, base == url, key_variable, concurrency)
        return endpoint if model else replace(endpoint, model=endpoint._only_model())

    def __str__(self) -> str:
        return f"{self.url}{'' if self.chat else '/completions'}#{self.model}"

    def complete(self, completions: Sequence[Completion]) -> list[str]:
        """The replies in order. A request that still fails after its retries raises an error."""
        return self._each(self._send, completions)

    def echo(self, pairs: Sequence[_Pair]) -> list[list[float]]:
        """The log-probabilities of each text's tokens after its context. Neither may be empty."""
        starts = range(0, len(pairs), _PROMPTS_A_REQUEST)
        batches = [pairs[start : start + _PROMPTS_A_REQUEST] for start in starts]
        return [each for batch in self._each(self._echo, batches) for each in batch]

    def _each(self, send: Callable[[Any, Any], Any], requests: Sequence[Any]) -> list[Any]:
        if not requests:
            return []
        with self._call(self._client) as client:
            pool = ThreadPoolExecutor(self.concurrency)
            try:
                return list(pool.map(lambda each: self._call(send, client, each), requests))
            finally:
                pool.shutdown(cancel_futures=True)

    def _echo(self, client: Any, pairs: Sequence[_Pair]) -> list[list[float]]:
        body = {"model": self.model, "prompt": [context + text for context, text in pairs], "echo": True}
        body |= {"logprobs": 1, "temperature": 0, "max_tokens": 1}  # not every server takes 0
        headers = {UNSCORED: ",".join(str(len(context)) for context, _ in pairs)}
        # As plain JSON, since the client's typed call spends long on each token.
        made = client.post("/completions", body=body, options={"headers": headers}, cast_to=object)
        choices, found = sorted(made["choices"], key=lambda choice: choice["index"]), []
        for choice, (context, text) in zip(choices, pairs, strict=True):
            values = ((choice.get("logprobs") or {}).get("token_logprobs") or [])[len(context) :][: len(text)]
            if len(values) != len(text) or not all(v is not None and math.isfinite(v) for v in values):
                raise ValueError("the server does not return its prompts' log-probabilities")
            found.append(values)
        return found

    def _send(self, client: Any, completion: Completion) -> str:
        options = {
            "model": self.model,
            "temperature": completion.temperature,
            "seed": completion.seed % 2**31,
        }
        if not self.chat:
            made = client.completions.create(
                prompt=completion.prompt, max_tokens=completion.max_tokens, **options
            )
        else:
            limit = "max_completion_tokens" if urlsplit(self.url).hostname == _OPENAI else "max_tokens"
            messages = [{"role": "user", "content": completion.prompt}]
            made = client.chat.completions.create(
                messages=messages, **{limit: completion.max_tokens}, **options
            )
        choice = made.choices[0]
        text = choice.message.content if self.chat else choice.text
        if choice.finish_reason in ("error", "abort") or not (text is not None or choice.finish_reason):
            raise ValueError("the server gave up on the reply")
        return str(text or "")

    def _only_model(self) -> str:
        with self._call(self._client) as client:
            names = self._call(lambda: [model.id for model in client.models.list()])
        if len(names) != 1:
            raise ModelError(f"{self.url} has {len(names)} models {names[:5]}; name one, as {self.url}#MODEL")
        return str(names[0])

    def _key(self) -> str:
        """OpenAI's own key goes to no third party."""
        trusted = (_OPENAI, *_LOOPBACK, urlsplit(os.environ.get("OPENAI_BASE_URL", "")).hostname)
        names = [self.key_variable] + ["OPENAI_API_KEY"] * (urlsplit(self.url).hostname in trusted)
        return next(filter(None, (os.environ.get(name, "").strip() for name in names)), "")

    def _client(self) -> Any:
        from openai import OpenAI

        return OpenAI(base_url=self.url, api_key=self._key() or "none", max_retries=_RETRIES)

    def _call(self, function: Any, *arguments: Any) -> Any:
        try:
            return function(*arguments)
        except Exception as error:  # the client does not check a reply's shape, so any error may come
            reason = first_line(error)
        # Outside the handler, so that the original, in which a server may quote the key, is not chained.
        if key := self._key():
            reason = reason.replace(key, "[key]")
        raise ModelError(
            f"a request to {self.url} failed ({reason[:300]}); "
            f"check the address, the model and {self.key_variable}"
        )
