# DeepSeek V3.1 on TensorRT-LLM. toolmend needs no settings.
#
# The model's own chat template shows no tools. Take tool_chat_template_deepseekv31.jinja from vLLM's examples, and run:
#   kubectl create configmap trtllm-files --from-file=template.jinja=tool_chat_template_deepseekv31.jinja \
#     --from-literal=options.yaml='guided_decoding_backend: xgrammar'
# Without that backend the server ignores every response_format, so forced calls fail.
form: sidecar

engine:
  port: 8000
  container:
    image: nvcr.io/nvidia/tensorrt-llm/release:1.2.1
    # args rather than command, so that the image's entrypoint still sets up its libraries.
    args:
      - trtllm-serve
      - deepseek-ai/DeepSeek-V3.1
      - --host=0.0.0.0
      - --port=8000
      - --tp_size=8
      - --ep_size=8
      - --tool_parser=deepseek_v31
      - --chat_template=/etc/trtllm/template.jinja
      - --extra_llm_api_options=/etc/trtllm/options.yaml
      # Or a prompt above max_num_tokens, such as a coding agent's first, is refused.
      - --enable_chunked_prefill
    env:
      # The image has no account for the unprivileged user.
      - {name: HOME, value: /home/engine}
      - {name: USER, value: engine}
    resources:
      limits: {nvidia.com/gpu: 8}
    volumeMounts:
      - {name: home, mountPath: /home/engine}
      - {name: shm, mountPath: /dev/shm}
      - {name: files, mountPath: /etc/trtllm, readOnly: true}

extraVolumes:
  # Holds the downloaded model. A persistentVolumeClaim keeps it across pods.
  - {name: home, emptyDir: {}}
  - {name: shm, emptyDir: {medium: Memory}}
  - {name: files, configMap: {name: trtllm-files}}
