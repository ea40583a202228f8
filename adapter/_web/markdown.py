"""A model's Markdown as HTML that runs nothing and loads nothing."""

from collections.abc import Sequence

from markdown_it import MarkdownIt
from markdown_it.common.utils import escapeHtml
from markdown_it.renderer import RendererHTML
from markdown_it.token import Token


class _Renderer(RendererHTML):
    def link_open(self, tokens: Sequence[Token], index: int, *_: object) -> str:
        # The title shows where the link really leads.
        address = escapeHtml(str(tokens[index].attrGet("href")))
        return f'<a href="{address}" title="{address}" target="_blank" rel="noopener noreferrer">'

    def th_open(self, *_: object) -> str:  # Alignment would be a style attribute, which the page's policy forbids.
        return "<th>"

    def td_open(self, *_: object) -> str:
        return "<td>"


class _Markdown(MarkdownIt):
    def validateLink(self, url: str) -> bool:
        return url.lower().startswith(("http://", "https://", "mailto:"))


# Without the rule for images, one is read as a link.
_markdown = _Markdown("js-default", {"html": False, "breaks": True}, renderer_cls=_Renderer).disable("image")


def to_html(text: str) -> str:
    return str(_markdown.render(text))
