// Runs a tool loop over the Responses API with the AI SDK and with the OpenAI Agents SDK, streamed and not, and with
// no option but those that lead to the server. It takes a job as its argument, and prints each loop's last words and
// the calls that it ran.

import { createOpenAI } from "@ai-sdk/openai";
import * as agents from "@openai/agents";
import * as ai from "ai";

const job = JSON.parse(process.argv[2]);
const { name, description, parameters } = job.tool;

// Both SDKs find the server in OPENAI_BASE_URL and OPENAI_API_KEY.
async function aiSDK(stream, execute) {
  const tools = { [name]: ai.tool({ description, inputSchema: ai.jsonSchema(parameters), execute }) };
  const request = { model: createOpenAI()(job.model), prompt: job.prompt, tools, stopWhen: ai.stepCountIs(5) };
  return (stream ? ai.streamText(request) : await ai.generateText(request)).text;
}

async function agentsSDK(stream, execute, options = {}) {
  const agent = new agents.Agent({ name: "Forecaster", model: job.model, tools: [agents.tool({ name, description, parameters, strict: false, execute })] });
  const result = await agents.run(agent, job.prompt, { stream, ...options });
  await result.completed;
  return result;
}

const loops = {
  ai: aiSDK,
  agents: async (stream, execute) => (await agentsSDK(stream, execute)).finalOutput,
  // Given a response to go on from, the Agents SDK sends only what is new.
  "agents going on": async (stream, execute) => {
    const { lastResponseId: previousResponseId } = await agentsSDK(stream, execute);
    return (await agentsSDK(stream, execute, { previousResponseId })).finalOutput;
  },
};

const outcomes = {};
for (const [sdk, loop] of Object.entries(loops)) {
  for (const stream of [false, true]) {
    const cities = [];
    const text = await loop(stream, ({ city }) => (cities.push(city), job.result));
    outcomes[`${sdk}, stream=${stream}`] = `${cities.sort()}: ${text.trim()}`;
  }
}
console.log(JSON.stringify(outcomes));
