"""Prints files one after another, with the paths in them moved to where deltad is installed."""

import argparse
import re
from pathlib import Path


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="+", type=Path)
    parser.add_argument("--move", nargs=2, action="append", required=True, metavar=("FROM", "TO"))
    arguments = parser.parse_args()
    moves = dict(arguments.move)
    text = "\n".join(file.read_text("utf-8") for file in arguments.files)
    print(re.sub("|".join(map(re.escape, moves)), lambda path: moves[path[0]], text), end="")


if __name__ == "__main__":
    main()
