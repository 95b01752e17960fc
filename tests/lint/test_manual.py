# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Every link of the manual leads to a file, and to a heading in it."""

import re

import pytest

from launcher import TOP

pytestmark = [pytest.mark.host, pytest.mark.quick]


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


def anchors(page):
    return [re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-")
            for heading in re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)]


def leads_somewhere(page, link):
    name, _, anchor = link.partition("#")
    target = page.parent / (name or page.name)
    return target.exists() and (not anchor or anchor in anchors(target))


def test_links():
    pages = [*TOP.glob("*.md"), *TOP.glob("Documentation/**/*.md")]
    links = [(page, link) for page in pages
             for link in re.findall(r"\]\(([^\s):]+)\)", prose(page))]
    assert links
    assert [f"{page.name}: {link}" for page, link in links
            if not leads_somewhere(page, link)] == []
