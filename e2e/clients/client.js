// Runs tool loops with the official TypeScript SDKs and the AI SDK: a job on each line of stdin, its outcome on a
// line of stdout. clients_test.go defines both.

import { createInterface } from "node:readline";
import { createOpenAICompatible } from "@ai-sdk/openai-compatible";
import Anthropic from "@anthropic-ai/sdk";
import { generateText, jsonSchema, streamText, tool } from "ai";
import OpenAI from "openai";

const options = (job, path) => ({ baseURL: job.url + path, apiKey: job.key, maxRetries: 0, timeout: 60_000 });
const ofType = (list, type) => list.filter((item) => item.type === type);
const joined = (list, key) => list.map((item) => item[key]).join("");
const reasoningOf = (message) => message?.reasoning_content ?? message?.reasoning ?? "";

// Each of the four yields a turn, and answers its calls if asked for the next one.

async function* chat(job, history) {
  const api = new OpenAI(options(job, "/v1")).chat.completions;
  const request = { model: job.model, messages: history, tools: [{ type: "function", function: job.tool }], ...job.extra };
  for (;;) {
    // The helper keeps only the last piece of a field that it does not know, so an application joins reasoning itself.
    let streamedReasoning = "";
    const collect = (chunk) => (streamedReasoning += reasoningOf(chunk.choices[0]?.delta));
    const answer = await (job.stream ? api.stream(request).on("chunk", collect).finalChatCompletion() : api.create(request));
    const { message, finish_reason: finish } = answer.choices[0];
    const calls = (message.tool_calls ?? []).map((c) => ({ id: c.id, name: c.function.name, arguments: c.function.arguments }));
    yield { reasoning: streamedReasoning || reasoningOf(message), text: message.content, calls, finish };
    history.push(message, ...calls.map((c) => ({ role: "tool", tool_call_id: c.id, content: job.result })));
  }
}

async function* responses(job, history) {
  const api = new OpenAI(options(job, "/v1")).responses;
  const request = { model: job.model, input: history, tools: [{ type: "function", ...job.tool }], store: false, ...job.extra };
  for (;;) {
    const { output, status } = await (job.stream ? api.stream(request).finalResponse() : api.create(request));
    const calls = ofType(output, "function_call").map((c) => ({ id: c.call_id, name: c.name, arguments: c.arguments }));
    const text = (type, key) => joined(ofType(output, type).flatMap((item) => item[key]), "text");
    yield { reasoning: text("reasoning", "summary"), text: text("message", "content"), calls, finish: status };
    history.push(...output, ...calls.map((c) => ({ type: "function_call_output", call_id: c.id, output: job.result })));
  }
}

async function* messages(job, history) {
  const api = new Anthropic(options(job, "")).beta.messages; // as Claude Code does, it adds ?beta=true
  const { parameters, ...definition } = job.tool;
  const request = { model: job.model, messages: history, tools: [{ ...definition, input_schema: parameters }], max_tokens: 500, ...job.extra };
  for (;;) {
    const { content, stop_reason: finish } = await (job.stream ? api.stream(request).finalMessage() : api.create(request));
    const calls = ofType(content, "tool_use").map((c) => ({ id: c.id, name: c.name, arguments: JSON.stringify(c.input) }));
    yield { reasoning: joined(ofType(content, "thinking"), "thinking"), text: joined(ofType(content, "text"), "text"), calls, finish };
    const results = calls.map((c) => ({ type: "tool_result", tool_use_id: c.id, content: job.result }));
    history.push({ role: "assistant", content }, { role: "user", content: results });
  }
}

async function* ai(job, history) {
  const provider = createOpenAICompatible({
    name: "local",
    baseURL: job.url + "/v1",
    apiKey: job.key,
    transformRequestBody: (body) => ({ ...body, ...job.extra }),
  });
  const definition = tool({ description: job.tool.description, inputSchema: jsonSchema(job.tool.parameters), execute: () => job.result });
  const request = { model: provider(job.model), messages: history, tools: { [job.tool.name]: definition }, maxRetries: 0 };
  for (;;) {
    let failure;
    const answer = job.stream ? streamText({ ...request, onError: ({ error }) => (failure = error) }) : await generateText(request);
    await answer.consumeStream?.();
    if (failure) throw failure;
    const [step] = await answer.steps;
    // Only calls that the SDK has run count.
    const calls = step.toolResults.map((c) => ({ id: c.toolCallId, name: c.toolName, arguments: JSON.stringify(c.input) }));
    yield { reasoning: step.reasoningText, text: step.text, calls, finish: step.rawFinishReason };
    history.push(...step.response.messages);
  }
}

async function run(job) {
  const outcome = { turns: [] };
  try {
    for await (const turn of { chat, responses, messages, ai }[job.api](job, [{ role: "user", content: job.prompt }])) {
      if (outcome.turns.push(turn) === job.turns) break;
    }
  } catch (error) {
    outcome.error = `${error.constructor.name}: ${error.message} (${error.code})`;
  }
  return outcome;
}

for await (const line of createInterface({ input: process.stdin })) {
  console.log(JSON.stringify(await run(JSON.parse(line))));
}
