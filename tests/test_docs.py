"""The code in the README and the manual runs, and they name all that is public."""

import re
import shutil

import pytest

import labeljury as lj
from labeljury.cli import main
from tests.helpers import ROOT

PAGES = [*sorted(ROOT.glob("*.md")), *sorted((ROOT / "docs").rglob("*.md"))]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
@pytest.mark.slow
def test_page(page, run):
    shutil.copytree(ROOT / "examples", "examples")
    text, namespace = page.read_text("utf-8"), {}
    for language, code in re.findall(r"```(python|sh)\n(.*?)```", text, re.DOTALL):
        if language == "python":
            exec(code, namespace)
        else:
            for line in code.splitlines():
                run(line.removeprefix("labeljury "))
    links = re.findall(r"\]\(([^)#:]+)(?:#[^)]*)?\)", text)
    assert [link for link in links if not (page.parent / link).exists()] == []


def test_every_flag_and_export_is_in_the_manual():
    manual = "".join(page.read_text("utf-8") for page in PAGES)
    flags = {option.opts[0] for command in main.commands.values() for option in command.params}
    methods = [name for name in dir(lj.Result) if not name.startswith("_")]
    names = [*(flag for flag in flags if flag.startswith("-")), *lj.__all__, *methods]
    assert [name for name in names if name not in manual] == []
