"""The derivation links each equation to a function, which must exist."""

import ast
import re
from pathlib import Path

PAGE = Path(__file__).parents[2] / "docs" / "backpropagation.md"


def test_every_linked_function_is_defined_in_the_linked_file():
    text = PAGE.read_text(encoding="utf-8")
    links = re.findall(r"\[`(\w+)`\]\(([^)]+\.py)\)", text)
    assert len(links) == text.count(".py)") > 0
    for name, path in links:
        tree = ast.parse((PAGE.parent / path).read_text(encoding="utf-8"))
        assert name in [getattr(node, "name", None) for node in tree.body], f"{name} in {path}"
