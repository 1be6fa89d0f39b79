"""Where the text of each language is best cut, the best place first."""

from .chunking import PROSE


def _lines_beginning(words: str) -> tuple[str, ...]:
    return tuple(f"\n{word} " for word in words.split())


_LATEX_SECTIONS = ("chapter", "section", "subsection", "subsubsection")
_LATEX_BLOCKS = "enumerate itemize description list quote quotation verse verbatim align"
_HTML_TAGS = (
    "body div p br li h1 h2 h3 h4 h5 h6 span table tr td th ul ol header footer nav head style"
    " script meta title"
)

SEPARATORS: dict[str, tuple[str, ...]] = {
    "": PROSE,
    "cpp": _lines_beginning("class void int float double if for while switch case") + PROSE,
    "go": _lines_beginning("func var const type if for switch case") + PROSE,
    "html": (*(f"<{tag}>" for tag in _HTML_TAGS.split()), " ", ""),
    "java": (
        *_lines_beginning("class public protected private static if for while switch case"),
        *PROSE,
    ),
    "js": _lines_beginning("function const let var class if for while switch case default") + PROSE,
    "latex": (
        *(f"\n\\{name}{{" for name in _LATEX_SECTIONS),
        *(f"\n\\begin{{{name}}}" for name in _LATEX_BLOCKS.split()),
        *("$$", "$", *PROSE),
    ),
    "markdown": (
        *_lines_beginning("## ### #### ##### ######"),
        *("```\n\n", "\n\n***\n\n", "\n\n---\n\n", "\n\n___\n\n", *PROSE),
    ),
    "php": _lines_beginning("function class if foreach while do switch case") + PROSE,
    "proto": _lines_beginning("message service enum option import syntax") + PROSE,
    "python": ("\nclass ", "\ndef ", "\n\tdef ", *PROSE),
    "rst": ("\n===\n", "\n---\n", "\n***\n", "\n.. ", *PROSE),
    "ruby": _lines_beginning("def class if unless while for do begin rescue") + PROSE,
    "rust": _lines_beginning("fn const let if while for loop match") + PROSE,
    "scala": _lines_beginning("class object def val var if for while match case") + PROSE,
    "swift": _lines_beginning("func class struct enum if for while do switch case") + PROSE,
}
