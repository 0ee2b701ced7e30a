# DeepSeek V3.1 on TensorRT-LLM. The server runs without --tool_parser, so toolmend makes the calls from raw text.
form: sidecar

settings:
  SERVER: trtllm
  MODE: reparse
  PARSER: deepseek_v31
  # The server runs no reasoning parser either.
  SPLIT_REASONING: true

engine:
  port: 8000
  container:
    image: nvcr.io/nvidia/tensorrt-llm/release:1.2.1
    # args rather than command, so that the image's entrypoint still sets up its libraries.
    args: [trtllm-serve, deepseek-ai/DeepSeek-V3.1, --host=0.0.0.0, --port=8000, --tp_size=8, --ep_size=8]
    env:
      # The image has no account for the unprivileged user.
      - {name: HOME, value: /home/engine}
      - {name: USER, value: engine}
    resources:
      limits: {nvidia.com/gpu: 8}
    volumeMounts:
      - {name: home, mountPath: /home/engine}
      - {name: shm, mountPath: /dev/shm}

extraVolumes:
  # Holds the downloaded model. A persistentVolumeClaim keeps it across pods.
  - {name: home, emptyDir: {}}
  - {name: shm, emptyDir: {medium: Memory}}
