"""The engine that stands in for a model: it plays scripts, and stops where a real engine would."""

import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from fastapi import APIRouter, HTTPException
from pydantic import BaseModel, ConfigDict, Field, JsonValue
from tokenizers import Tokenizer
from tokenizers.decoders import DecodeStream

from families import Family

SCRIPT_MARK = re.compile(r"\[\[script ([^\s\]]+)\]\]")


class Script(BaseModel):
    """The body of POST /script."""

    model_config = ConfigDict(extra="forbid")

    id: str = Field(pattern=r"^[^\s\]]+$")
    turns: list[str] = Field(min_length=1)
    tokens_per_step: int = Field(default=1, ge=1)


class Generation(BaseModel):
    """What the engine was asked. The constraint is the grammar in the server's own terms; it is not enforced."""

    prompt: str
    constraint: JsonValue


@dataclass(frozen=True)
class Limits:
    """Where a generation ends, as the server told its engine."""

    max_tokens: int
    stop_ids: Collection[int]
    # Only for a server whose engine looks for them; vLLM does so in front of it.
    stop_strings: Sequence[str] = ()


@dataclass(frozen=True)
class Step:
    """The tokens of one engine step. The last step has a finish, and includes the token that caused it."""

    ids: list[int]
    finish: Literal["stop", "length"] | None = None
    # The stop token's id or the stop string, with finish "stop".
    matched: int | str | None = None


@dataclass
class Playback:
    """A script with its turns as ids, each closed by a stop token, and the generations that have played it."""

    turns: list[list[int]]
    tokens_per_step: int
    generations: list[Generation] = field(default_factory=list)


class Engine:
    """Plays the scripts of one family."""

    def __init__(self, family: Family, folder: Path) -> None:
        self.family = family
        self.tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
        self.scripts: dict[str, Playback] = {}
        self.unscripted = self.encode(family.greeting)

    def encode(self, turn: str) -> list[int]:
        """Return a turn's ids, and after them the stop token that the model would write."""
        call = self.family.call_stop
        stop = call.token if call and re.search(call.when, turn) else self.family.stops[0]
        return [*self.tokenizer.encode(turn, add_special_tokens=False).ids, self.tokenizer.token_to_id(stop)]

    def router(self) -> APIRouter:
        """Return the routes that store a script and tell what played it."""
        router = APIRouter()

        @router.post("/script")
        async def store(script: Script) -> dict[str, list[int]]:
            turns = [self.encode(turn) for turn in script.turns]
            self.scripts[script.id] = Playback(turns, script.tokens_per_step)
            return {"tokens": [len(turn) - 1 for turn in turns]}

        @router.get("/script/{name:path}")
        async def report(name: str) -> dict[str, list[Generation]]:
            if name not in self.scripts:
                raise HTTPException(404, f"no script has the id {name!r}")
            return {"generations": self.scripts[name].generations}

        return router

    def generate(self, prompt_ids: Sequence[int], limits: Limits, constraint: JsonValue = None) -> Iterator[Step]:
        """Take the next turn of the last script that the prompt names, and return its steps."""
        prompt = self.tokenizer.decode(list(prompt_ids), skip_special_tokens=False)
        named = [self.scripts[name] for name in SCRIPT_MARK.findall(prompt) if name in self.scripts]
        if not named:
            return self.steps(self.unscripted, 1, limits)
        script = named[-1]
        turn = script.turns[min(len(script.generations), len(script.turns) - 1)]
        script.generations.append(Generation(prompt=prompt, constraint=constraint))
        return self.steps(turn, script.tokens_per_step, limits)

    def steps(self, turn: list[int], size: int, limits: Limits) -> Iterator[Step]:
        """Cut a turn into steps. If the server ignores its stop token, it ends there as if at the token limit."""
        ids = turn[: limits.max_tokens]
        count, matched = self.first_stop(ids, limits)
        last = max(count - 1, 0) // size * size
        for start in range(0, last, size):
            yield Step(ids[start : start + size])
        yield Step(ids[last:count], "length" if matched is None else "stop", matched)

    def first_stop(self, ids: list[int], limits: Limits) -> tuple[int, int | str | None]:
        """Return how many ids are generated, and the stop token or string that ends them, if any does."""
        decoder = DecodeStream(skip_special_tokens=False)
        longest = max(map(len, limits.stop_strings), default=0)
        tail = ""
        for count, token in enumerate(ids, 1):
            if token in limits.stop_ids:
                return count, token
            if longest:
                tail = tail[-longest:] + (decoder.step(self.tokenizer, token) or "")
                for stop in limits.stop_strings:
                    if stop in tail:
                        return count, stop
        return len(ids), None
