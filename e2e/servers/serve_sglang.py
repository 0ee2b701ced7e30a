"""Serves each family with real SGLang and a scripted engine.

SGLang keeps its settings in globals, so this process imports it once and forks a child for each family.
"""

import argparse
import gc
import json
import os
import sys
from importlib.metadata import version
from typing import TextIO

import families
import launch

VERSION = version("sglang")


def fork(family: str, options: list[str], build: launch.Builder, lifeline: tuple[int, int]) -> TextIO:
    """Start the family's server and return its announcements. It ends when the lifeline's writer is closed."""
    announcements, stdout = os.pipe()
    if os.fork() == 0:
        os.close(lifeline[1])
        os.dup2(lifeline[0], 0)
        os.dup2(stdout, 1)
        sys.argv[1:] = [*options, "--family", family]
        launch.main("sglang", VERSION, build)
        os._exit(0)
    os.close(stdout)
    return os.fdopen(announcements)


def main() -> None:
    """Pass on the children's announcements, and keep them alive until SIGTERM or the end of stdin."""
    known = list(families.load())
    wanted = launch.parse_args("sglang", known).family or known
    family_option = argparse.ArgumentParser()
    family_option.add_argument("--family")
    _, options = family_option.parse_known_args()

    os.environ.update(HF_HUB_OFFLINE="1", OMP_NUM_THREADS="1", TOKENIZERS_PARALLELISM="false")
    gc.disable()
    from sglang_app import build  # noqa: PLC0415 - it takes seconds, so a wrong option is refused first

    gc.freeze()  # or each child's collector walks and copies all that was imported
    gc.enable()
    lifeline = os.pipe()
    children = {family: fork(family, options, build, lifeline) for family in dict.fromkeys(wanted)}
    for family, announcements in children.items():
        print(announcements.readline() or sys.exit(f"SGLang did not start for {family}"), end="", flush=True)
    print(json.dumps({"ready": True, "server": "sglang", "version": VERSION}), flush=True)
    launch.exit_with_stdin()


if __name__ == "__main__":
    main()
