from xml.etree import ElementTree

import pytest

math_core = pytest.importorskip("math_core", reason="needs the docs extra")
markdown = pytest.importorskip("markdown", reason="needs the docs extra")


def render(text):
    return markdown.markdown(
        text,
        extensions=["pymdownx.arithmatex", "metricframe_docs.mathml"],
        extension_configs={"pymdownx.arithmatex": {"generic": True}},
    )


def test_formulas_become_mathml():
    page = render("Let $a_1 < b_1$.\n\n$$\n\\begin{aligned} x &= 1 \\end{aligned}\n$$\n\n`$c$`")
    assert "<msub><mi>a</mi><mn>1</mn></msub><mo>&lt;</mo>" in page
    assert '<math displaystyle="true"><mtable' in page
    assert "<code>$c$</code>" in page


def test_a_displayed_formula_may_break_between_terms_but_not_in_brackets():
    page = render("$$\na = -b + \\min(c + d) [e - f]^2, \\qquad g < h\n$$")
    clauses = [
        ["".join(term.itertext()).replace("\u2061", "") for term in clause]
        for clause in ElementTree.fromstring(page)
    ]
    assert clauses == [["a", "=−b", "+min(c+d)[e−f]2,"], ["g", "<h"]]


def test_a_typo_stops_the_build():
    with pytest.raises(math_core.LatexError, match="alhpa"):
        render(r"$\alhpa$")
