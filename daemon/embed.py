"""Writes files as C strings.

embed.py SYMBOL INPUT OUTPUT             one file
embed.py --table SYMBOL INPUT... OUTPUT  an array of struct embedded_file
"""

import sys
from pathlib import Path


def literal(content: bytes) -> str:
    lines = content.splitlines(keepends=True) or [b""]
    return "\n".join('"' + "".join(f"\\{byte:03o}" for byte in line) + '"' for line in lines)


def string(symbol: str, source: str) -> str:
    return f"const char {symbol}[] =\n{literal(Path(source).read_bytes())};\n"


def table(symbol: str, *sources: str) -> str:
    rows = "".join(
        f"{{{literal(path.name.encode())},\n{literal(path.read_bytes())}}},\n"
        for path in map(Path, sources)
    )
    return f"const struct embedded_file {symbol}[] = {{\n{rows}{{0}}}};\n"


def main(*arguments: str) -> None:
    *given, target = arguments
    definition = table(*given[1:]) if given[0] == "--table" else string(*given)
    Path(target).write_text(f'#include "daemon/embedded.h"\n{definition}')


if __name__ == "__main__":
    main(*sys.argv[1:])
