"""The man pages and the completion, against what the programs accept; and the pages for
maintainers, against the tree."""

import re
import subprocess

import pytest

from harness import ROOT


@pytest.fixture(scope="module")
def page(build_dir):
    def render(name):
        command = ["groff", "-man", "-ww", "-Tutf8", "-P-cbou", build_dir / "packaging" / name]
        done = subprocess.run(command, capture_output=True, text=True, check=True)
        assert done.stderr == ""
        return done.stdout

    return render


def test_the_daemons_page_has_each_option_that_it_parses(page):
    options = set(re.findall(r'\{"([\w-]+)", \w+_argument', (ROOT / "daemon/main.c").read_text()))
    described = set(re.findall(r"(?m)^ {7}--([\w-]+)", page("deltad.8")))
    assert described == options - {"worker"}


def test_the_clients_page_has_each_command_with_its_options(page):
    sources = "".join(file.read_text() for file in (ROOT / "daemon/ctl").glob("cmd_*.c"))
    commands = re.findall(r'struct command command_\w+ = \{\s*\.name = "(.*?)"', sources)
    sections = dict(re.findall(r"(?m)^ {3}([a-z-]+).*\n((?: {4}.*\n|\n)*)", page("deltactl.1")))
    assert sorted(sections) == sorted(commands)
    assert "--retention-hours HOURS" in sections["vacuum"] and "--url" not in sections["vacuum"]


@pytest.mark.parametrize(
    "section", ["server", "storage x", "principal x", "maintenance", "policy x", "spark"]
)
def test_the_configurations_page_has_each_key(page, build_dir, tmp_path, section):
    (tmp_path / "c").write_text(f"[{section}]\nunheard_of = 1\n")
    command = [build_dir / "deltad", "--check-config", "--config", tmp_path / "c"]
    refusal = subprocess.run(command, capture_output=True, text=True).stderr
    keys = set(refusal.split("] takes ")[1].strip().split(", "))
    assert keys - set(re.findall(r"\w+", page("deltad.conf.5"))) == set()


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("deltactl vac", ["vacuum"]),
        ("deltactl --url plan --json unp", ["unpin"]),
        ("deltactl vacuum t --re", ["--retention-hours"]),
        ("deltactl show t --re", []),
        ("deltactl vacuum t --tok", ["--token-file"]),
        ("deltactl --token-file r", ["rows.parquet"]),
        ("deltactl append r", []),
        ("deltactl append --create t a.parquet r", ["rows.parquet"]),
        ("deltactl history t --limit r", []),
        ("deltad --check", ["--check-config"]),
        ("deltad --config r", ["rows.parquet"]),
    ],
)
def test_completion(build_dir, tmp_path, line, expected):
    (tmp_path / "rows.parquet").touch()
    script = """
        source /usr/share/bash-completion/bash_completion; source "$1"
        COMP_LINE=$2 COMP_POINT=${#2}; read -ra COMP_WORDS <<<"$2"
        COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
        "_${COMP_WORDS[0]}"; echo "${COMPREPLY[@]}"
    """
    command = ["bash", "-c", script, "-", build_dir / "packaging" / line.split()[0], line]
    assert subprocess.check_output(command, cwd=tmp_path, text=True).split() == expected


@pytest.fixture(scope="module")
def tree():
    """Each source file's text, by its path."""
    files = [file for file in ROOT.iterdir() if file.is_file()]
    for folder in (".ci", "bench", "clients", "daemon", "docs", "lib", "proto", "scripts", "tests"):
        files += [file for file in (ROOT / folder).rglob("*") if file.is_file()]
    return {
        f"/{file.relative_to(ROOT)}": file.read_text() if file.suffix in (".c", ".h", ".py") else ""
        for file in files
        if not {"__pycache__", "target"} & set(file.parts)
    }


@pytest.mark.parametrize("name", ["CONTRIBUTING.md", "docs/architecture.md", "docs/guarantees.md"])
def test_a_page_for_maintainers_names_only_what_exists(tree, name):
    text = (ROOT / name).read_text()
    quoted = re.findall(r"`([^`\n]+)`", re.sub(r"(?s)```.*?```", "", text))
    code = "".join(tree.values())
    words = set(re.findall(r"\w+", code))

    def exists(mention):
        if re.fullmatch(r"[\w.][\w.-]*(/[\w.-]+)*/", mention):
            return any(f"/{mention}" in path for path in tree)
        if re.fullmatch(r"[\w./-]+\.(c|h|py|build|yaml)|[\w.]+(/[\w.-]+)+", mention):
            return any(path.endswith(f"/{mention}") for path in tree)
        if re.fullmatch(r"(struct|enum) \w+", mention):
            return f"{mention} {{" in code
        if re.fullmatch(r"\w+\(\)|[a-zA-Z]\w*_\w+", mention):
            return mention.removesuffix("()") in words
        return True

    assert len(quoted) > 50
    assert [mention for mention in quoted if not exists(mention)] == []
    for test, file in re.findall(r"`(\w+)` in `(tests/.*?)`", text):
        assert re.search(rf"(def |START_TEST\(){test}\b", tree[f"/{file}"]), test
    for link in re.findall(r"\]\(([^)#]+)", text):
        assert ((ROOT / name).parent / link).exists(), link
