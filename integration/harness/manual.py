"""The manual's own examples, so that tests run exactly what readers copy."""

import re

from .postern import ROOT


def code_blocks(page, section=None):
    """The (language, code) of each fenced block on a page, or under one of its `##` headings."""
    text = (ROOT / page).read_text()
    if section:
        text = text.split(f"\n## {section}\n")[1].split("\n## ")[0]
    return re.findall(r"^```(\w+)\n(.*?)^```$", text, re.MULTILINE | re.DOTALL)


def recipes():
    """The path of each configuration that the manual offers as a recipe, by the text of its link."""
    text = "".join((ROOT / "docs" / page).read_text() for page in ("recipes.md", "aws.md"))
    links = re.findall(r"\[([^]]+)\]\(\.\./(docker/examples/recipes/[^)]+)\)", text)
    return {name: ROOT / path for name, path in links}


def calls_of_recipe(name):
    """The targets that the page of recipes says to try."""
    text = (ROOT / "docs/recipes.md").read_text().split(f"\n- **[{name}]")[1].split("\n- ")[0]
    return re.findall(r"`(?:GET|POST) (/[^`]+)`", text)
