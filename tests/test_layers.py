import re
from pathlib import Path

import labeljury

LAYERS = [
    "data",
    "kernels",
    "engine",
    "models",
    "io",
    "analysis",
    "report",
    "result",
    "simulate",
    "api",
    "compat",
    "cli",
    "__main__",
    "__init__",
]


def test_imports_point_down_but_for_the_one_that_returns_a_result():
    source, upward = Path(labeljury.__file__).parent, set()
    for path in source.rglob("*.py"):
        own = LAYERS.index(path.relative_to(source).parts[0].removesuffix(".py"))
        imported = re.findall(r"from labeljury\.(\w+)", path.read_text("utf-8"))
        upward |= {(path.name, name) for name in imported if LAYERS.index(name) > own}
    assert upward == {("base.py", "result")}
