# Qwen3 on vLLM. The server keeps its own parsers, and toolmend gets the raw text past them.
form: sidecar

settings:
  SERVER: vllm
  MODE: auto

engine:
  port: 8000
  container:
    image: vllm/vllm-openai:v0.18.1
    command: [vllm, serve]
    args:
      - Qwen/Qwen3-8B
      - --port=8000
      - --enable-auto-tool-choice
      - --tool-call-parser=hermes
      - --reasoning-parser=qwen3
      # By default vLLM aborts open requests on SIGTERM.
      - --shutdown-timeout=20
    env:
      # The image has no account for the unprivileged user.
      - {name: HOME, value: /home/engine}
      - {name: USER, value: engine}
    resources:
      limits: {nvidia.com/gpu: 1}
    volumeMounts:
      - {name: home, mountPath: /home/engine}
      - {name: shm, mountPath: /dev/shm}

extraVolumes:
  # Holds the downloaded model. A persistentVolumeClaim keeps it across pods.
  - {name: home, emptyDir: {}}
  - {name: shm, emptyDir: {medium: Memory}}
