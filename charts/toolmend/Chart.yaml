apiVersion: v2
name: toolmend
description: Mends the tool calls of unpatched LLM servers, as a sidecar or a gateway
type: application
version: 0.1.0
appVersion: "0.1.0"
# Native sidecars are on by default from 1.29.
kubeVersion: ">=1.29.0-0"
keywords: [llm, tool-calling, sidecar, vllm, sglang, tensorrt-llm]
