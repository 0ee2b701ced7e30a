"""The command line and life cycle that the scripted servers share: one process, and a port for each family."""

import argparse
import asyncio
import gc
import json
import os
import socket
import sys
import threading
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import uvicorn
import uvloop
from fastapi import FastAPI

import families
from scripted import Engine


@dataclass(frozen=True)
class Deployment:
    """One family as the command line asks for it. A parser that is switched off is None."""

    family: families.Family
    folder: Path
    model: str
    tool_parser: str | None
    reasoning_parser: str | None
    flags: list[str]
    max_model_len: int
    engine: Engine


type Builder = Callable[[Deployment], Awaitable[FastAPI]]


def parse_args(server: str, known: list[str]) -> argparse.Namespace:
    """Read the options of serve.sh."""
    parser = argparse.ArgumentParser(prog=f"serve.sh {server}")
    parser.add_argument("--models", type=Path, required=True, help=argparse.SUPPRESS)
    parser.add_argument("--family", action="append", choices=known, help="may be repeated; by default all")
    parser.add_argument("--model-name", help="serve every family under this name")
    parser.add_argument("--tool-parser", choices=["on", "off"], default="on")
    parser.add_argument("--reasoning-parser", choices=["on", "off"], default="on")
    parser.add_argument("--max-model-len", type=int, default=131072)
    return parser.parse_args()


def exit_with_stdin() -> None:
    """End the process when its parent closes stdin or dies."""
    while os.read(0, 4096):
        pass
    os._exit(0)


async def listen(app: FastAPI) -> tuple[str, asyncio.Task[None]]:
    """Serve the app on a free loopback port, and return its URL and the task that keeps it up."""
    sock = socket.create_server(("127.0.0.1", 0))
    config = uvicorn.Config(app, log_level="warning", lifespan="off", timeout_keep_alive=600)
    config.load()
    # Server.serve would take over SIGTERM, for this one server alone.
    server = uvicorn.Server(config)
    server.lifespan = config.lifespan_class(config)
    await server.startup([sock])
    return f"http://127.0.0.1:{sock.getsockname()[1]}", asyncio.create_task(server.main_loop())


def main(server: Literal["vllm", "sglang"], version: str, build: Builder) -> None:
    """Serve the app that build makes for each requested family, until SIGTERM or the end of stdin."""
    table = families.load()
    args = parse_args(server, list(table))
    # The servers log to stdout, which belongs to the announcements.
    announcements = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    sys.stdout = sys.stderr
    threading.Thread(target=exit_with_stdin, daemon=True).start()

    def announce(**members: str | bool) -> None:
        print(json.dumps(members), file=announcements, flush=True)

    async def serve() -> None:
        tasks = []
        # Start-up makes millions of lasting objects, which collections would scan again and again.
        gc.disable()
        for name in dict.fromkeys(args.family or table):
            family = table[name]
            setup = getattr(family, server) or families.Setup(skip="the server has no parser for the family")
            if setup.skip:
                announce(family=name, skip=setup.skip)
                continue
            deployment = Deployment(
                family=family,
                folder=args.models / name,
                model=args.model_name or family.model,
                tool_parser=setup.tool_parser if args.tool_parser == "on" else None,
                reasoning_parser=setup.reasoning_parser if args.reasoning_parser == "on" else None,
                flags=setup.flags,
                max_model_len=args.max_model_len,
                engine=Engine(family, args.models / name),
            )
            app = await build(deployment)
            app.include_router(deployment.engine.router())
            url, task = await listen(app)
            tasks.append(task)
            announce(family=name, url=url, model=deployment.model)
        gc.freeze()
        gc.enable()
        announce(ready=True, server=server, version=version)
        await asyncio.gather(*tasks, asyncio.Event().wait())

    uvloop.run(serve())
