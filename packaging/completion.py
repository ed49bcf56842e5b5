"""completion.py TEMPLATE PROGRAM prints the program's completion for bash."""

import shlex
import sys
from pathlib import Path

import program_help
from program_help import Row


def _table(entries: dict[str, str]) -> str:
    rows = (f"        [{shlex.quote(key)}]={shlex.quote(text)}\n" for key, text in entries.items())
    return f"\n{''.join(rows)}    "


def _words(options: list[Row]) -> str:
    return " ".join(f"{o.name}={o.takes.split()[0]}" if o.takes else o.name for o in options)


def main() -> None:
    template, program = map(Path, sys.argv[1:])
    top = program_help.read(program)
    options = {"-": _words(top.options)}
    for command in top.commands:
        options[command.name] = _words(program_help.read(program, command.name).options)
    text = template.read_text().replace("PROGRAM", program.name)
    text = text.replace("options=()", f"options=({_table(options)})")
    operands = {command.name: command.takes for command in top.commands}
    print(text.replace("operands=()", f"operands=({_table(operands)})"), end="")


if __name__ == "__main__":
    main()
