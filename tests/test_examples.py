"""Each fenced block of the manual is run by a test, or is listed here with the reason."""

import re

import pytest

from harness import ROOT
from newcomer import example, examples
from test_readme import PAGES

# By page and a phrase of the block.
NOT_INSTRUCTIONS = {
    ("docs/append.md", '"rows"'): "a reply",
    ("docs/architecture.md", "sequencer"): "a diagram",
    ("docs/configuration.md", "[--config FILE]"): "a synopsis",
    ("docs/configuration.md", "unknown key"): "an error",
    ("docs/filtering.md", "at character"): "an error",
    ("docs/logs.md", "info: request"): "a line of the log",
    ("docs/logs.md", '"versions"'): "an audit event",
    ("docs/monitoring.md", "job_failed"): "the webhook's notice",
    ("docs/scheduler.md", '"steps"'): "a reply",
    ("docs/sharing-links.md", "signature="): "a link",
    ("docs/sharing.md", "responseformat="): "a header",
}
RUN_OTHERWISE = {
    ("CONTRIBUTING.md", "SIMULATION_SEEDS"): ".ci/run runs it, with fewer seeds",
    ("clients/hadoop/README.md", "verify"): ".ci/run runs it",
    ("docs/engines.md", "scripts/test"): ".ci/run runs it, without -k",
    ("docs/fuzzing.md", "DELTAD_API_SEED"): ".ci/run runs it, with the default seed",
    ("docs/torture.md", "scripts/torture"): ".ci/run runs it, without arguments",
}
# The page must say so.
UNTESTED = {
    ("clients/hadoop/README.md", "spark-submit"): "it needs a cluster and a job of the reader's",
    ("docs/fuzzing.md", "scripts/fuzz"): "it needs a third build, and half an hour",
    ("docs/fuzzing.md", "crash-*"): "it needs that build, and a crash",
    ("docs/install.md", "meson install"): "it needs root; tests/package installs elsewhere",
    ("docs/migrating.md", "OnlyDeltadCommits"): "it needs AWS",
    ("docs/service.md", "systemctl reload"): "it needs a running systemd",
}
# Its commands are the benchmarks, which take 25 minutes.
EXEMPT_PAGE = "docs/performance.md"

PAGES_IN_DOCS = [f"docs/{page.name}" for page in sorted(ROOT.glob("docs/*.md"))]
MANUAL = ["README.md", "CONTRIBUTING.md", "clients/hadoop/README.md", *PAGES_IN_DOCS]
CALL = re.compile(r"""\bexample\(\s*(["'])(.+?)\1,\s*(["'])(.+?)\3\s*\)""")


@pytest.fixture(scope="module")
def run():
    """The page and text of each block that a test takes."""
    sources = "".join(file.read_text() for file in ROOT.glob("tests/**/test_*.py"))
    blocks = {(page, example(page, phrase)) for _, page, _, phrase in CALL.findall(sources)}
    for page in (f"docs/{name}.md" for name in PAGES):
        blocks |= {(page, block) for block in examples(page, "sh")}
    # test_service.py verifies each of these drop-ins.
    page = "docs/service.md"
    return blocks | {(page, b) for b in examples(page, "ini") if b.startswith("# systemctl edit")}


def test_each_example_is_either_run_or_listed(run):
    keys = [*NOT_INSTRUCTIONS, *RUN_OTHERWISE, *UNTESTED]
    listed = {(page, example(page, phrase)) for page, phrase in keys}
    written = {(page, block) for page in MANUAL if page != EXEMPT_PAGE for block in examples(page)}
    assert written - run == listed


def test_a_page_admits_its_untested_examples():
    assert [page for page, _ in UNTESTED if "untested" not in (ROOT / page).read_text()] == []


def test_the_readme_lists_every_page():
    readme = (ROOT / "README.md").read_text()
    assert [page for page in MANUAL[1:] if f"]({page}) |" not in readme] == []


def test_links_lead_to_a_file_and_a_heading():
    def anchors(file):
        headings = re.findall(r"(?m)^#+ (.*)", file.read_text().lower())
        return [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]

    for page in (ROOT / name for name in MANUAL):
        for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists() and (not anchor or anchor in anchors(target)), (
                page,
                path,
                anchor,
            )
