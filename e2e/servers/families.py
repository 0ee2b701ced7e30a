"""The rows of families.toml, whose head explains each field."""

import tomllib
from pathlib import Path

from pydantic import BaseModel, ConfigDict, JsonValue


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


class Layout(Row):
    """How templates/general.jinja writes a family's conversation. A word in braces is a slot."""

    header: str = "<|im_start|>{role}\n"
    # The assistant's header, if it has another form.
    assistant: str = ""
    # The end of a message; by default the first stop token.
    end: str = ""
    # The assistant's text.
    text: str = "{text}"
    calls: str = "{calls}"
    between: str = ""
    call: str = '{"name": "{name}", "arguments": {arguments}}'
    # It has {key}, {value} and {is_string}. Without it, the arguments are one JSON object.
    argument: str = ""
    comma: str = ""
    # A value that is a string. Others are JSON.
    string: str = "{text}"
    # A Jinja expression for what follows the last header: it opens or closes reasoning.
    opening: str = '""'


class Family(Row):
    """One model that stands for a toolmend family."""

    id: str
    model: str
    template: str | None = None
    layout: Layout = Layout()
    vocabulary: str = "qwen-short"
    bos: str | None = None
    stops: list[str]
    call_stop: CallStop | None = None
    greeting: str = "Hello."
    special: list[str]
    added: list[str] = []
    tokenizer: dict[str, JsonValue] = {}
    vllm: Setup | None = None
    sglang: Setup | None = None
    llamacpp: bool = False


def load() -> dict[str, Family]:
    """Return the families by id, in the table's order."""
    rows = tomllib.loads(Path(__file__).with_name("families.toml").read_text(encoding="utf-8"))
    return {name: Family(id=name, **row) for name, row in rows.items()}
