"""The vLLM of serve_vllm.py, with what a comparison of proxies needs: gRPC and a pace. e2e/peers/vllm.sh starts it."""

import asyncio
import time
from collections import defaultdict
from importlib.metadata import version
from typing import Annotated
from unittest.mock import patch

import serve_vllm

# isort: split
import grpc
from fastapi import Body, FastAPI
from grpc_health.v1.health_pb2_grpc import add_HealthServicer_to_server
from pydantic import BaseModel
from smg_grpc_proto import vllm_engine_pb2_grpc
from smg_grpc_servicer.vllm.health_servicer import VllmHealthServicer
from smg_grpc_servicer.vllm.servicer import VllmEngineServicer
from vllm.model_executor.models import ModelRegistry
from vllm.v1.engine import EngineCoreOutput, EngineCoreOutputs, EngineCoreRequest

import launch
from scripted import SCRIPT_MARK, Engine


class Said(BaseModel):
    """The text of one engine step, and when it left the engine."""

    text: str
    unix_nano: int


class Worker(BaseModel):
    """The answer of GET /worker."""

    grpc: str
    folder: str
    cpu_nano: int


class PacedCore(serve_vllm.ScriptedCore):
    """Once it has an interval, steps all requests together at that pace, as a GPU does, and notes each step's time."""

    def __init__(self, engine: Engine, max_model_len: int) -> None:
        super().__init__(engine, max_model_len)
        self.interval = 0.0
        self.scripts: dict[str, str] = {}  # by request id
        self.said: defaultdict[str, list[Said]] = defaultdict(list)  # by script

    async def add_request_async(self, request: EngineCoreRequest) -> None:
        """Remember which script a paced request plays."""
        if self.interval and (mark := SCRIPT_MARK.search(self.engine.tokenizer.decode(list(request.prompt_token_ids)))):
            self.scripts[request.request_id] = mark[1]
        await super().add_request_async(request)

    async def get_output_async(self) -> EngineCoreOutputs:
        """Wait for the next tick."""
        if self.interval:
            await asyncio.sleep(self.interval)
        return await super().get_output_async()

    def step(self, request_id: str) -> EngineCoreOutput:
        """Note the step."""
        output = super().step(request_id)
        if script := self.scripts.get(request_id):
            text = self.engine.tokenizer.decode(output.new_token_ids)
            self.said[script].append(Said(text=text, unix_nano=time.time_ns()))
        return output


async def build(deployment: launch.Deployment) -> FastAPI:
    """Serve the engine over gRPC too, with the services that `vllm serve --grpc` registers."""
    with patch.object(serve_vllm, "ScriptedCore", PacedCore):
        app = await serve_vllm.build(deployment)
    llm = app.state.engine_client
    core: PacedCore = llm.engine_core
    # As in vLLM: by default gRPC hangs up on a client that pings during a long answer.
    server = app.state.grpc = grpc.aio.server(options=[("grpc.http2.max_ping_strikes", 0)])
    vllm_engine_pb2_grpc.add_VllmEngineServicer_to_server(VllmEngineServicer(llm, time.time()), server)
    add_HealthServicer_to_server(VllmHealthServicer(llm), server)
    port = server.add_insecure_port("127.0.0.1:0")
    await server.start()

    @app.get("/worker")
    async def worker() -> Worker:
        return Worker(grpc=f"grpc://127.0.0.1:{port}", folder=str(deployment.folder), cpu_nano=time.process_time_ns())

    @app.post("/pace")
    async def pace(seconds: Annotated[float, Body(ge=0)]) -> None:
        core.interval = seconds

    @app.get("/said/{script}")
    async def said(script: str) -> list[Said]:
        return core.said[script]

    return app


if __name__ == "__main__":
    ModelRegistry.register_model("LlamaForCausalLM", serve_vllm.NoModel)
    launch.main("vllm", version("vllm"), build)
