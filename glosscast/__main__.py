import importlib
import sys

from engine.command_line import run

COMMANDS = {
    "server": "server.__main__",
    "clients": "clients.__main__",
    "engine": "engine.__main__",
    "training": "training.__main__",
    "exporters.trt": "exporters.trt",
}


def main() -> None:
    name = sys.argv[1] if len(sys.argv) > 1 else ""
    if name not in COMMANDS:
        usage = (
            f"usage: glosscast {{{','.join(COMMANDS)}}} ...\nEach is the same as `python -m NAME`."
        )
        if name in ("-h", "--help"):
            print(usage)
            return
        sys.exit(usage)
    sys.argv[:2] = [f"glosscast {name}"]
    run(importlib.import_module(COMMANDS[name]).app, sys.argv[0])


if __name__ == "__main__":
    main()
