"""Serves a real model with llama-server, with the announcements and life cycle of the scripted servers."""

import argparse
import contextlib
import json
import os
import signal
import socket
import subprocess
import sys
import threading
import time
from http.client import HTTPConnection
from pathlib import Path

# The model's own template has no tools. This one adds them in the format of the family named here.
TEMPLATE = Path(__file__).with_name("model.jinja")
FAMILY = "qwen3"
SLOTS = 2


def parse_args() -> argparse.Namespace:
    """Read the options of serve.sh."""
    parser = argparse.ArgumentParser(prog="serve.sh model")
    parser.add_argument("--llama-server", required=True, help=argparse.SUPPRESS)
    parser.add_argument("--gguf", required=True, help=argparse.SUPPRESS)
    parser.add_argument("--model-name", help="serve the model under this name")
    parser.add_argument("--max-model-len", type=int, default=8192)
    return parser.parse_args()


def build_of(server: subprocess.Popen[bytes], port: int) -> str:
    """Wait until the model is loaded, and return llama.cpp's build."""
    while server.poll() is None:
        with contextlib.suppress(ConnectionError), contextlib.closing(HTTPConnection("127.0.0.1", port)) as connection:
            connection.request("GET", "/props")
            if (answer := connection.getresponse()).status == 200:
                return str(json.load(answer)["build_info"])
        time.sleep(0.05)
    sys.exit(f"llama-server ended at its start, with status {server.returncode}")


def end_with_stdin(server: subprocess.Popen[bytes]) -> None:
    """End the server when this process's parent closes stdin or dies."""
    while os.read(0, 4096):
        pass
    server.kill()


def main() -> None:
    """Serve until SIGTERM or the end of stdin."""
    args = parse_args()
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = [
        *(args.llama_server, "--model", args.gguf, "--alias", args.model_name, "--chat-template-file", TEMPLATE),
        *f"--host 127.0.0.1 --port {port} --parallel {SLOTS} --ctx-size {SLOTS * args.max_model_len}".split(),
        # Threads wait for each other by spinning, so on a busy machine one is many times faster than two.
        *("--threads", "1", "--offline", "--no-ui", "--cache-ram", "0"),
    ]
    server = subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=sys.stderr)
    signal.signal(signal.SIGTERM, lambda *_: server.kill())
    threading.Thread(target=end_with_stdin, args=[server], daemon=True).start()
    build = build_of(server, port)
    print(json.dumps({"family": FAMILY, "url": f"http://127.0.0.1:{port}", "model": args.model_name}))
    print(json.dumps({"ready": True, "server": "llamacpp", "version": build}), flush=True)
    if (status := server.wait()) != -signal.SIGKILL:
        sys.exit(f"llama-server ended with status {status}")


if __name__ == "__main__":
    main()
