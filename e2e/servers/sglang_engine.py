"""Takes the place of SGLang's scheduler. Stop handling, output batches and detokenizing remain SGLang's own code."""

import asyncio
import sys
import time
from types import SimpleNamespace

import zmq.asyncio
from sglang.srt.disaggregation.mode import DisaggregationMode
from sglang.srt.managers import io_struct
from sglang.srt.managers.detokenizer_manager import DetokenizerManager
from sglang.srt.managers.req import Req
from sglang.srt.managers.req_types import FINISH_ABORT, FINISH_LENGTH
from sglang.srt.managers.scheduler_components.output_streamer import SchedulerOutputStreamer
from sglang.srt.managers.tokenizer_manager import TokenizerManager
from sglang.srt.managers.utils import get_input_length_error, get_request_length_limits
from sglang.srt.server_args import PortArgs, ServerArgs
from sglang.srt.speculative.spec_info import SpeculativeAlgorithm

from scripted import Engine, Limits

CONSTRAINTS = ("json_schema", "regex", "ebnf", "structural_tag")
# A Req finds the end of its generation itself.
UNLIMITED = Limits(max_tokens=sys.maxsize, stop_ids=())


class Detokenizer(DetokenizerManager):  # type: ignore[misc]
    """SGLang's detokenizer without its sockets, and with the tokenizer that the manager has loaded."""

    def __init__(self, manager: TokenizerManager, args: ServerArgs) -> None:
        self.tokenizer = manager.tokenizer
        self.vocab_size = len(manager.tokenizer)
        self.init_running_status(args)


class Scheduler:
    """Plays a script for each request that the tokenizer manager sends."""

    def __init__(self, engine: Engine, manager: TokenizerManager, args: ServerArgs, ports: PortArgs) -> None:
        self.engine = engine
        self.manager = manager
        self.detokenizer = Detokenizer(manager, args)
        context = manager.model_config.context_len
        manager.max_req_len, manager.max_req_input_len = get_request_length_limits(
            context, kv_capacity=context, dllm_block_size=0, num_reserved_tokens=0
        )
        # What the streamer has sent and the detokenizer has yet to read.
        self.batches: list[io_struct.BatchTokenIDOutput] = []
        self.streamer = SchedulerOutputStreamer(
            send_to_detokenizer=SimpleNamespace(send_output=self.batches.append),
            tree_cache=None,
            server_args=args,
            is_generation=True,
            spec_algorithm=SpeculativeAlgorithm.NONE,
            skip_tokenizer_init=False,
            enable_hicache_storage=lambda: False,
        )
        self.running: dict[str, Req] = {}
        self.inbox = zmq.asyncio.Context.instance().socket(zmq.PULL)
        self.inbox.connect(ports.scheduler_input_ipc_name)

    async def run(self) -> None:
        """Serve the manager's messages for ever."""
        async with asyncio.TaskGroup() as generations:
            while True:
                match message := await io_struct.async_sock_recv(self.inbox):
                    case io_struct.TokenizedGenerateReqInput():
                        generations.create_task(self.play(self.admit(message)))
                    case io_struct.BatchTokenizedGenerateReqInput():
                        for request in message.batch:
                            generations.create_task(self.play(self.admit(request)))
                    case io_struct.AbortReq():
                        for rid, req in self.running.items():
                            if message.abort_all or rid.startswith(message.rid):
                                req.request_finish(FINISH_ABORT())
                    case io_struct.GetInternalStateReq():  # /server_info, which routers ask for
                        self.manager._result_dispatcher(io_struct.GetInternalStateReqOutput(internal_state={}))
                    case _:
                        print(f"the scripted scheduler does not answer {type(message).__name__}", file=sys.stderr)

    def admit(self, request: io_struct.TokenizedGenerateReqInput) -> Req:
        """Make the scheduler's record of a request, with its limits on length."""
        manager, params = self.manager, request.sampling_params
        room = max(manager.max_req_len - len(request.input_ids), 0)
        params.max_new_tokens = room if params.max_new_tokens is None else min(params.max_new_tokens, room)
        req = Req(
            request.rid,
            request.input_text,
            request.input_ids,
            params,
            stream=request.stream,
            eos_token_ids=manager.model_config.hf_eos_token_id,
            disagg_mode=DisaggregationMode.NULL,
            vocab_size=manager.model_config.token_id_vocab_size,
        )
        req.tokenizer = manager.tokenizer
        if request.return_logprob:
            req.set_finish_with_abort("the scripted engine has no logprobs")
        if error := get_input_length_error(len(request.input_ids), manager.max_req_input_len, is_multimodal=False):
            req.set_finish_with_abort(error)
        self.running[req.rid] = req
        return req

    async def play(self, req: Req) -> None:
        """Feed a request its steps until SGLang finds it finished."""
        constraint = {name: value for name in CONSTRAINTS if (value := getattr(req.sampling_params, name))}
        for step in self.engine.generate(req.origin_input_ids, UNLIMITED, constraint or None):
            req.output_ids.extend(step.ids)
            req.update_finish_state(len(step.ids))
            if step.finish and not req.finished():
                req.finish_outside_step(FINISH_LENGTH(length=len(req.output_ids)))
            await self.deliver(req)
            if req.finished():
                break
        del self.running[req.rid]

    async def deliver(self, req: Req) -> None:
        """Pass a step on, and wait until the response has taken it: SGLang merges steps that queue up."""
        self.streamer.stream_output([req], return_logprob=False)
        while self.batches:
            await self.manager._handle_batch_output(self.detokenizer.handle_batch_token_id_out(self.batches.pop(0)))
            self.manager.last_receive_tstamp = time.time()  # /health waits for it
        await asyncio.sleep(0)
        while not req.to_finish and (state := self.manager.rid_to_state.get(req.rid)) and state.out_list:
            await asyncio.sleep(0)
