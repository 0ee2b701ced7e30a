"""Runs tool loops with the official Python SDKs: a job on each line of stdin, its outcome on a line of stdout.

clients_test.go defines both.
"""

import json
import sys

import anthropic
import openai


def connect(job):
    return openai.OpenAI(base_url=job["url"] + "/v1", api_key=job["key"], max_retries=0, timeout=60)


def turn(reasoning, text, calls, finish):
    calls = [{"id": id_, "name": name, "arguments": arguments} for id_, name, arguments in calls]
    return {"reasoning": reasoning or "", "text": text or "", "calls": calls, "finish": finish}


# Each of the three yields a turn, and answers its calls if asked for the next one.


def chat(job):
    api, history = connect(job).chat.completions, [{"role": "user", "content": job["prompt"]}]
    request = {"model": job["model"], "tools": [{"type": "function", "function": job["tool"]}], "extra_body": job["extra"]}
    while True:
        if job["stream"]:
            with api.stream(messages=history, **request) as stream:
                choice = stream.get_final_completion().choices[0]
        else:
            choice = api.create(messages=history, **request).choices[0]
        message = choice.message
        calls = [(c.id, c.function.name, c.function.arguments) for c in message.tool_calls or []]
        reasoning = getattr(message, "reasoning_content", "") or getattr(message, "reasoning", "")
        yield turn(reasoning, message.content, calls, choice.finish_reason)
        history += [message] + [{"role": "tool", "tool_call_id": c[0], "content": job["result"]} for c in calls]


def responses(job):
    api, history = connect(job).responses, [{"role": "user", "content": job["prompt"]}]
    request = {"model": job["model"], "tools": [{"type": "function", **job["tool"]}], "store": False, "extra_body": job["extra"]}
    while True:
        if job["stream"]:
            with api.stream(input=history, **request) as stream:
                response = stream.get_final_response()
        else:
            response = api.create(input=history, **request)
        reasoning = "".join(part.text for item in response.output if item.type == "reasoning" for part in item.summary)
        calls = [(item.call_id, item.name, item.arguments) for item in response.output if item.type == "function_call"]
        yield turn(reasoning, response.output_text, calls, response.status)
        history += response.output + [{"type": "function_call_output", "call_id": c[0], "output": job["result"]} for c in calls]


def messages(job):
    api = anthropic.Anthropic(base_url=job["url"], api_key=job["key"], max_retries=0, timeout=60).messages
    history = [{"role": "user", "content": job["prompt"]}]
    tool = {"name": job["tool"]["name"], "description": job["tool"]["description"], "input_schema": job["tool"]["parameters"]}
    request = {"model": job["model"], "tools": [tool], "max_tokens": 500, "extra_body": job["extra"]}
    while True:
        if job["stream"]:
            with api.stream(messages=history, **request) as stream:
                message = stream.get_final_message()
        else:
            message = api.create(messages=history, **request)
        reasoning = "".join(block.thinking for block in message.content if block.type == "thinking")
        text = "".join(block.text for block in message.content if block.type == "text")
        calls = [(block.id, block.name, json.dumps(block.input)) for block in message.content if block.type == "tool_use"]
        yield turn(reasoning, text, calls, message.stop_reason)
        results = [{"type": "tool_result", "tool_use_id": c[0], "content": job["result"]} for c in calls]
        history += [{"role": "assistant", "content": message.content}, {"role": "user", "content": results}]


def run(job):
    outcome = {"turns": []}
    try:
        turns = {"chat": chat, "responses": responses, "messages": messages}[job["api"]](job)
        for _ in range(job["turns"]):
            outcome["turns"].append(next(turns))
    except Exception as error:
        outcome["error"] = f"{type(error).__name__}: {error}"
    return outcome


for line in sys.stdin:
    print(json.dumps(run(json.loads(line))), flush=True)
