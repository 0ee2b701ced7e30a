# Qwen3-Coder on SGLang. The server runs without --tool-call-parser, so toolmend makes the calls from raw text.
form: sidecar

settings:
  SERVER: sglang
  MODE: reparse
  PARSER: qwen3_coder

engine:
  port: 30000
  container:
    image: lmsysorg/sglang:v0.5.9
    command: [python3, -m, sglang.launch_server]
    args: [--model-path=Qwen/Qwen3-Coder-30B-A3B-Instruct, --host=0.0.0.0, --port=30000]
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
