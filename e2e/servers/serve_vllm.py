"""Real vLLM in front of a scripted engine core. Start it with serve.sh."""

import asyncio
import os
from collections.abc import Iterator
from dataclasses import asdict
from importlib.metadata import version
from types import SimpleNamespace
from unittest.mock import patch

# vLLM reads these as it is imported.
os.environ.update(
    VLLM_TARGET_DEVICE="cpu",
    VLLM_NO_USAGE_STATS="1",
    VLLM_HOST_IP="127.0.0.1",
    VLLM_LOGGING_LEVEL=os.environ.get("VLLM_LOGGING_LEVEL", "WARNING"),
    HF_HUB_OFFLINE="1",
    TOKENIZERS_PARALLELISM="false",
)

import numpy as np
from fastapi import FastAPI
from pydantic import JsonValue
from torch import nn
from vllm.engine.arg_utils import AsyncEngineArgs
from vllm.entrypoints.common.cli_args import make_arg_parser, validate_parsed_serve_args
from vllm.entrypoints.launchers.api_server.app_state import init_app_state
from vllm.entrypoints.launchers.app import build_app
from vllm.model_executor.models import ModelRegistry
from vllm.platforms.cpu import CpuPlatform
from vllm.sampling_params import SamplingParams
from vllm.tokenizers.hf import maybe_make_thread_pool
from vllm.utils.argparse_utils import FlexibleArgumentParser
from vllm.v1.engine import EngineCoreOutput, EngineCoreOutputs, EngineCoreRequest, FinishReason
from vllm.v1.engine.async_llm import AsyncLLM
from vllm.v1.engine.core_client import EngineCoreClient
from vllm.v1.outputs import LogprobsLists

import launch
from scripted import Engine, Limits, Step

FINISH = {None: None, "stop": FinishReason.STOP, "length": FinishReason.LENGTH}


class NoModel(nn.Module):  # type: ignore[misc]
    """The methods by which vLLM knows a text model. Inspecting a real one would import GPU kernels."""

    def __init__(self, vllm_config: object, prefix: str = "") -> None: ...
    def embed_input_ids(self, input_ids: object) -> None: ...
    def forward(self, input_ids: object, positions: object) -> None: ...
    def compute_logits(self, hidden_states: object) -> None: ...


class ScriptedCore:
    """Takes the place of the client through which AsyncLLM reaches the scheduler and the model."""

    def __init__(self, engine: Engine, max_model_len: int) -> None:
        self.engine = engine
        self.max_model_len = max_model_len
        self.resources = SimpleNamespace(engine_dead=False, stop_requested=False)
        # The steps still to come, by request id.
        self.running: dict[str, tuple[Iterator[Step], SamplingParams]] = {}
        self.added = asyncio.Event()
        self.llm: AsyncLLM

    async def get_supported_tasks_async(self) -> tuple[str, ...]:
        """Tell vLLM which routes to serve."""
        return ("generate",)

    async def add_request_async(self, request: EngineCoreRequest) -> None:
        """Start a generation, with the limits that vLLM's scheduler applies."""
        params = request.sampling_params
        prompt = [int(token) for token in request.prompt_token_ids]
        limits = Limits(
            max_tokens=min(params.max_tokens, self.max_model_len - len(prompt)),
            stop_ids={params.eos_token_id, *(params.stop_token_ids or ())} - {None},
        )
        steps = self.engine.generate(prompt, limits, constraint(request))
        self.running[request.request_id] = (steps, params)
        self.added.set()

    async def abort_requests_async(self, request_ids: list[str]) -> None:
        """End generations whose client has left, or in whose text vLLM found a stop string."""
        for request_id in request_ids:
            self.running.pop(request_id, None)

    async def get_output_async(self) -> EngineCoreOutputs:
        """Return the next step of each request whose last was read; vLLM would merge it with an unread one."""
        while True:
            while not self.running:
                self.added.clear()
                await self.added.wait()
            await asyncio.sleep(0)
            if outputs := [self.step(request_id) for request_id in list(self.running) if self.is_read(request_id)]:
                return EngineCoreOutputs(outputs=outputs)
            await asyncio.sleep(0.001)

    def is_read(self, request_id: str) -> bool:
        """Report whether the HTTP layer has taken all of a request's output so far."""
        state = self.llm.output_processor.request_states.get(request_id)
        return state is None or state.queue.output is None

    def step(self, request_id: str) -> EngineCoreOutput:
        """Advance one request. As in the scheduler, stop_reason names any stop token but the eos token."""
        steps, params = self.running[request_id]
        step = next(steps)
        if step.finish:
            del self.running[request_id]
        return EngineCoreOutput(
            request_id=request_id,
            new_token_ids=step.ids,
            new_logprobs=None if params.logprobs is None else logprobs(step.ids, params.logprobs),
            finish_reason=FINISH[step.finish],
            stop_reason=None if step.matched == params.eos_token_id else step.matched,
        )

    def shutdown(self, timeout: float | None = None) -> None:
        """Do nothing: there is no process to end."""


def logprobs(ids: list[int], top: int) -> LogprobsLists:
    """Return rows of the sampled token and the top ones: that token as certain, and the ids after it as unlikely."""
    offsets = np.array([0, *range(top)])
    return LogprobsLists(np.add.outer(ids, offsets), np.tile(-20.0 * offsets, (len(ids), 1)), np.ones(len(ids), int))


def constraint(request: EngineCoreRequest) -> JsonValue:
    """Return the request's grammar under vLLM's names, and whether it applies from the first token."""
    grammar = request.sampling_params.structured_outputs
    if grammar is None:
        return None
    members = {name: value for name, value in asdict(grammar).items() if value and not name.startswith("_")}
    return {**members, "reasoning_ended": request.reasoning_ended}


async def build(deployment: launch.Deployment) -> FastAPI:
    """Do what `vllm serve` does, but for starting the engine core."""
    flags = [
        f"--model={deployment.folder}",
        f"--served-model-name={deployment.model}",
        f"--max-model-len={deployment.max_model_len}",
        "--model-impl=vllm",
        "--disable-log-stats",
        *deployment.flags,
    ]
    if deployment.tool_parser:
        flags += ["--enable-auto-tool-choice", f"--tool-call-parser={deployment.tool_parser}"]
    if deployment.reasoning_parser:
        flags += [f"--reasoning-parser={deployment.reasoning_parser}"]
    args = make_arg_parser(FlexibleArgumentParser()).parse_args(flags)
    validate_parsed_serve_args(args)
    # The platform's check asks for what a model needs to run.
    with patch.object(CpuPlatform, "check_and_update_config"):
        config = AsyncEngineArgs.from_cli_args(args).create_engine_config()

    core = ScriptedCore(deployment.engine, deployment.max_model_len)
    with (
        patch.object(EngineCoreClient, "make_async_mp_client", return_value=core),
        # The pool of tokenizers grows on demand. Filling it here would take half of the start-up.
        patch("vllm.renderers.base.maybe_make_thread_pool", lambda tokenizer, _: maybe_make_thread_pool(tokenizer, 0)),
    ):
        core.llm = AsyncLLM(config, executor_class=None, log_stats=False)
    # /v1/models shows this as root, where the folder's name would give the family away.
    args.model = deployment.model
    tasks = await core.llm.get_supported_tasks()
    app: FastAPI = build_app(args, tasks, config.model_config)
    await init_app_state(core.llm, app.state, args, tasks)
    return app


if __name__ == "__main__":
    for architecture in ("LlamaForCausalLM", "Cohere2MoeForCausalLM"):
        ModelRegistry.register_model(architecture, NoModel)
    launch.main("vllm", version("vllm"), build)
