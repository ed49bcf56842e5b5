"""man_page.py NAME SECTION VERSION CONFIG_DIR DOC_DIR TEMPLATE SOURCE prints a man page.

The template is Markdown. A line such as {options} in it is filled from the source, which is a
program or a page of the manual.
"""

import re
import sys
import textwrap
from collections.abc import Iterable, Iterator
from pathlib import Path

import program_help
import roff
from program_help import Row


def _term(row: Row) -> str:
    takes = rf" \fI{roff.escape(row.takes)}\fR" if row.takes else ""
    return rf"\fB{roff.escape(row.name)}\fR{takes}"


def _items(rows: Iterable[Row]) -> Iterator[str]:
    return (roff.item(_term(row), roff.escape(row.meaning)) for row in rows)


def _commands(program: Path) -> Iterator[str]:
    top = program_help.read(program)
    for command in top.commands:
        own = program_help.read(program, command.name)
        yield f'.SS "{roff.escape(f"{command.name} {command.takes}".strip())}"'
        for paragraph in own.prose:
            for run in re.findall(r"(?m)(?:^ .*\n)+|(?:^\S.*\n)+", paragraph + "\n"):
                if run.startswith(" "):
                    yield roff.example(textwrap.dedent(run).rstrip())
                else:
                    yield f".PP\n{roff.inline(run)}"
        yield from _items(option for option in own.options if option not in top.options)


def _fill(blank: str, source: Path) -> Iterator[str]:
    if blank == "manual":
        return roff.from_markdown(source.read_text("utf-8").partition("\n")[2])
    if blank == "commands":
        return _commands(source)
    return _items(getattr(program_help.read(source), blank))


def main() -> None:
    name, section, version, config_dir, doc_dir, template, source = sys.argv[1:]
    text = Path(template).read_text("utf-8")
    text = text.replace("/etc/deltad", config_dir).replace("/usr/share/doc/deltad", doc_dir)
    print(f'.TH {name.upper()} {section} "" "deltad {version}"\n.nh\n.ad l')
    summary, _, text = text.partition("\n")
    print(f".SH NAME\n{name} \\- {summary}")
    for i, part in enumerate(re.split(r"(?m)^\{(\w+)\}$", text)):
        print(*(_fill(part, Path(source)) if i % 2 else roff.from_markdown(part)), sep="\n")


if __name__ == "__main__":
    main()
