"""Writes a file as a C string: embed.py SYMBOL INPUT OUTPUT."""

import sys
from pathlib import Path


def main(symbol: str, source: str, target: str) -> None:
    lines = Path(source).read_bytes().splitlines(keepends=True)
    body = "\n".join('"' + "".join(f"\\{byte:03o}" for byte in line) + '"' for line in lines)
    Path(target).write_text(f'#include "daemon/embedded.h"\nconst char {symbol}[] =\n{body};\n')


if __name__ == "__main__":
    main(*sys.argv[1:])
