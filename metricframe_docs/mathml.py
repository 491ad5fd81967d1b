"""A Markdown extension that turns arithmatex's LaTeX into MathML, so that pages need no script."""

import re
from html import unescape
from typing import Any
from xml.etree.ElementTree import Element, fromstring, tostring

from markdown import Markdown
from markdown.extensions import Extension
from markdown.treeprocessors import Treeprocessor
from math_core import LatexToMathML

AFTER_INLINE_PATTERNS = 15
BREAKS = set("=<>≤≥≈⪰∝⇒⟹⟺+−")
"""A line may break before these."""
OPENING, CLOSING = set("([{⟨"), set(")]}⟩")
WIDE_SPACES = ("1em", "2em")
"""What `\\quad` and `\\qquad` become. They part the clauses of a formula."""


def breakable(mathml: str) -> str:
    """A displayed formula as clauses of terms, which wrap where the page is narrow.

    Browsers never break a line inside one `math` element, so each term is one of its own.
    """
    # XML knows few of HTML's named characters.
    root = fromstring(re.sub(r"&[A-Z]\w+;", lambda name: unescape(name[0]), mathml))
    clauses: list[list[Element]] = [[]]
    for child in root:
        if child.tag == "mspace" and child.get("width") in WIDE_SPACES:
            clauses.append([])
        else:
            clauses[-1].append(child)
    return "".join(f"<span>{''.join(map(_as_math, _terms(c)))}</span>" for c in clauses if c)


def _terms(clause: list[Element]) -> list[list[Element]]:
    terms: list[list[Element]] = [[]]
    depth, follows_operand = 0, False
    for element in clause:
        base = element[0] if element.tag in ("msub", "msup", "msubsup") else element
        sign = base.text if base.tag == "mo" else None
        if sign in BREAKS and follows_operand and not depth:
            terms.append([Element("mi")])  # An empty operand keeps the sign's spacing.
        is_bar = sign == "‖"
        depth += sign in OPENING or (is_bar and base.get("form") == "prefix")
        depth -= sign in CLOSING or (is_bar and base.get("form") == "postfix")
        follows_operand = sign not in BREAKS
        terms[-1].append(element)
    return terms


def _as_math(term: list[Element]) -> str:
    math = Element("math", displaystyle="true")
    math.extend(term)
    return tostring(math, "unicode", method="html")


class Converter(Treeprocessor):
    """Replaces each formula. One that does not parse stops the build."""

    def run(self, root: Element) -> None:
        convert = LatexToMathML().convert_with_local_state
        for element in root.iterfind(".//*[@class='arithmatex']"):
            latex = unescape(element.text or "")[len(r"\(") : -len(r"\)")]
            is_displayed = element.tag == "div"
            mathml = convert(latex, displaystyle=is_displayed)
            element.text = self.md.htmlStash.store(breakable(mathml) if is_displayed else mathml)
            element.set("class", "formula")


class MathML(Extension):
    def extendMarkdown(self, md: Markdown) -> None:
        md.treeprocessors.register(Converter(md), "mathml", AFTER_INLINE_PATTERNS)


def makeExtension(**settings: Any) -> MathML:
    return MathML(**settings)
