import numpy as np
import pytest
from markdown_it import MarkdownIt

from iomt.compendium import page


@pytest.fixture
def render_text(monkeypatch):
    """Return the HTML that a CommonMark renderer makes of `Page.show_text`'s output."""
    outputs = []
    monkeypatch.setattr(page, "display", lambda output, metadata: outputs.append(output.data))

    def render(template):
        page.Page("start-here", {}).show_text(template)
        return MarkdownIt().render(outputs.pop()).strip()

    return render


@pytest.mark.parametrize(
    ("template", "expected"),
    [
        (t"{12345} and {np.int64(1000)}", "12,345 and 1,000"),
        (t"{0.12345} and {np.float32(2)}", "0.123 and 2.000"),
        (t"{0.256:.1%}, {0.5:+.2f}, {1234.5:,.{1}f}", "25.6%, +0.50, 1,234.5"),
        (t"{['lda', 'knn']}; {[]}", "LDA, k-NN; none"),
        (t"{True} {'lda'!r}", "True 'lda'"),
        (t"**{0.5:.0%}** of {'*all*'}", "<strong>50%</strong> of *all*"),
        (t"{'a\n\n# b'}", "a # b"),
    ],
)
def test_show_text_formats_values(render_text, template, expected):
    assert render_text(template) == f"<p>{expected}</p>"


def test_show_text_removes_the_indentation_of_the_source(render_text):
    template = t"""
        First {1}.

        Second.
    """
    assert render_text(template) == "<p>First 1.</p>\n<p>Second.</p>"


def test_a_value_opens_no_tag_inside_an_html_block(render_text):
    assert "<script" not in render_text(t"<div>{'<script >'}</div>")
