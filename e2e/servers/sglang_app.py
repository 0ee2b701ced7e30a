"""Builds SGLang's own FastAPI app as its launcher does, around the scripted scheduler."""

import sglang_stubs  # noqa: F401, I001 - it comes before SGLang

import asyncio
import logging
import os
from contextlib import AsyncExitStack

from fastapi import FastAPI
from sglang.srt.entrypoints import http_server
from sglang.srt.entrypoints.engine import init_tokenizer_manager
from sglang.srt.managers.tokenizer_manager import ServerStatus
from sglang.srt.runtime_context import SpawnRanks, publish
from sglang.srt.server_args import PortArgs, prepare_server_args

from launch import Deployment
from sglang_engine import Scheduler

# Holds the app's lifespan open until the process ends.
lifespan = AsyncExitStack()


def command_line(deployment: Deployment) -> list[str]:
    """Return the arguments that `sglang serve` would get."""
    options = {
        "model-path": ".",
        "served-model-name": deployment.model,
        "context-length": deployment.max_model_len,
        "tool-call-parser": deployment.tool_parser,
        "reasoning-parser": deployment.reasoning_parser,
        "device": "cpu",
        "log-level": "warning",
    }
    return [f"--{name}={value}" for name, value in options.items() if value] + deployment.flags


def crash(task: asyncio.Task[None]) -> None:
    """End the process with its scheduler, or requests would wait for ever."""
    logging.getLogger(__name__).critical("the scripted scheduler failed", exc_info=task.exception())
    os._exit(1)


async def build(deployment: Deployment) -> FastAPI:
    """Start the one deployment of this process."""
    os.chdir(deployment.folder)  # /model_info shows the path, and the folder's name would give the family away
    args = prepare_server_args(command_line(deployment))
    args.resolve_once()
    args.check_server_args()
    publish(args, role="tokenizer", ranks=SpawnRanks(world_rank=0))
    ports = PortArgs.init_new(args)
    manager, templates = init_tokenizer_manager(args, ports)
    scheduler = Scheduler(deployment.engine, manager, args, ports)
    task = asyncio.create_task(scheduler.run())
    task.add_done_callback(crash)
    manager.asyncio_tasks.add(task)
    manager.server_status = ServerStatus.Up
    http_server.set_global_state(http_server._GlobalState(manager, templates, scheduler_info={}))

    app: FastAPI = http_server.app
    vars(app).update(is_single_tokenizer_mode=True, server_args=args, warmup_thread_kwargs={})
    http_server._wait_and_warmup = lambda: None  # it would send requests to SGLang's default port
    await lifespan.enter_async_context(http_server.lifespan(app))
    return app
