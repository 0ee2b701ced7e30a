# Qwen3-Coder on SGLang. The server keeps its parser, and toolmend gets the raw text past it.
form: sidecar

settings:
  SERVER: sglang

engine:
  port: 30000
  container:
    image: lmsysorg/sglang:v1.0.1
    command: [python3, -m, sglang.launch_server]
    args: [--model-path=Qwen/Qwen3-Coder-30B-A3B-Instruct, --tool-call-parser=qwen3_coder, --host=0.0.0.0, --port=30000]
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
