"""The rows of families.toml, whose head explains each field."""

import tomllib
from pathlib import Path

from pydantic import BaseModel, ConfigDict


class Row(BaseModel):
    """A table in which a misspelt key is an error."""

    model_config = ConfigDict(extra="forbid", frozen=True)


class Setup(Row):
    """How one server is started for a family."""

    tool_parser: str | None = None
    reasoning_parser: str | None = None
    flags: list[str] = []
    skip: str | None = None


class CallStop(Row):
    """The stop token of a turn whose text matches the regular expression `when`."""

    when: str
    token: str


class Family(Row):
    """One model that stands for a toolmend family."""

    id: str
    model: str
    template: str
    vocabulary: str = "qwen-short"
    bos: str | None = None
    stops: list[str]
    call_stop: CallStop | None = None
    greeting: str = "Hello."
    special: list[str]
    added: list[str] = []
    vllm: Setup
    sglang: Setup


def load() -> dict[str, Family]:
    """Return the families by id, in the table's order."""
    rows = tomllib.loads(Path(__file__).with_name("families.toml").read_text(encoding="utf-8"))
    return {name: Family(id=name, **row) for name, row in rows.items()}
