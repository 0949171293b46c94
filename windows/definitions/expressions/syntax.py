"""The one grammar, for what follows a parameter's `@` and for what a template has between `[` and `]`."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

from lark import Lark, Token, Transformer, UnexpectedCharacters, UnexpectedToken, v_args

MAX_LENGTH = 24_576  # ARM's limit, which is three times Data Factory's
MAX_NESTING = 64

_GRAMMAR = r"""
?start: NAME "(" (start ("," start)*)? ")" -> call
      | start DOT NAME                     -> member
      | start BRACKET start "]"            -> index
      | NAME                               -> word
      | STRING                             -> string
      | NUMBER                             -> number
DOT: "." | "?."
BRACKET: "[" | "?["
NAME: /[^\W\d]\w*/
STRING: /'[^']*(''[^']*)*'/
NUMBER: /[-+]?([0-9]+(\.[0-9]+)?|\.[0-9]+)/
%ignore /\s+/
"""
_WORDS = {"true": True, "false": False, "null": None}


@dataclass(frozen=True)
class Literal:
    value: Any
    depth: int = 0


@dataclass(frozen=True)
class Call:
    name: str
    arguments: tuple["Node", ...]
    depth: int


@dataclass(frozen=True)
class Member:
    owner: "Node"
    key: "Node"
    depth: int
    is_optional: bool  # written with "?", so null if it is missing


Node = Literal | Call | Member


@lru_cache(maxsize=2048)
def parse(source: str) -> Node:
    if len(source) > MAX_LENGTH:
        raise ValueError(f"an expression has at most {MAX_LENGTH:,} characters. Move the logic into the pipeline.")
    try:
        node: Any = _parser().parse(source)
    except (UnexpectedCharacters, UnexpectedToken) as error:
        raise ValueError(_syntax_error(source, error)) from None
    assert isinstance(node, Node)
    return node


def children(node: Node) -> tuple[Node, ...]:
    if isinstance(node, Member):
        return node.owner, node.key
    return node.arguments if isinstance(node, Call) else ()


def walk(node: Node) -> Iterator[Node]:
    yield node
    for child in children(node):
        yield from walk(child)


def is_variable(node: Node) -> bool:
    """Whether it is a call with no arguments, or a named part of one, like trigger().outputs."""
    if isinstance(node, Member):
        return isinstance(node.key, Literal) and is_variable(node.owner)
    return isinstance(node, Call) and not node.arguments


def quoted(value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False, default=lambda _: "...")
    return text if len(text) <= 80 else f"{text[:77]}..."


def _syntax_error(source: str, error: UnexpectedCharacters | UnexpectedToken) -> str:
    if isinstance(error, UnexpectedToken) and error.token.type == "$END":
        return 'the expression ends too soon. Complete it, and close every "(".'
    position = error.pos_in_stream or 0
    cure = "Look there for a missing comma or a bracket too many."
    if source[position] == "'":
        cure = "Close each text with ', double any ' inside it, and put commas between arguments."
    elif source[position] in '"\u2018\u2019\u201c\u201d':
        cure = "Put text in straight single quotes, like 'yyyy'."
    elif source[position] == "@":
        cure = 'Inside an expression, leave out the "@".'
    elif source[position] in "+-*/=<>&|":
        cure = "There are no operators: use a function, such as concat, add or equals."
    return f"character {position + 1} of the expression is unexpected, at {quoted(source[position:][:20])}. {cure}"


def _depth(*parts: Node) -> int:
    depth = 1 + max((part.depth for part in parts), default=0)
    if depth > MAX_NESTING:
        raise ValueError(f"an expression has at most {MAX_NESTING} levels. Move the logic into the pipeline.")
    return depth


@v_args(inline=True)
class _Nodes(Transformer[Token, Node]):
    def call(self, name: Token, *arguments: Node) -> Node:
        return Call(str(name), arguments, _depth(*arguments))

    def member(self, owner: Node, dot: Token, name: Token) -> Node:
        return self.index(owner, dot, Literal(str(name)))

    def index(self, owner: Node, bracket: Token, key: Node) -> Node:
        # All that trigger() has is always there, so a part that is missing is a slip, "?" or not.
        return Member(owner, key, _depth(owner, key), is_optional="?" in bracket and not is_variable(owner))

    def word(self, name: Token) -> Node:
        if name.lower() not in _WORDS:
            word = name[:40]
            raise ValueError(f"\"{word}\" is not a value. Write {word}() for a function, or '{word}' for text.")
        return Literal(_WORDS[name.lower()])

    def string(self, text: Token) -> Node:
        return Literal(text[1:-1].replace("''", "'"))

    def number(self, digits: Token) -> Node:
        if len(digits) > 40 or abs(number := float(digits) if "." in digits else int(digits)) >= 2**63:
            raise ValueError(f"the number {digits[:40]} is too long. Put it in quotes.")
        return Literal(number)


@cache
def _parser() -> Lark:
    # An LALR parser builds the nodes as it goes, so no input can make it recurse.
    return Lark(_GRAMMAR, parser="lalr", transformer=_Nodes())
