"""What may be said about a cell without giving it away."""

MASK = "•••"
_LONGEST_SHAPE = 24


def shape(value: str, longest: int = _LONGEST_SHAPE) -> str:
    """`Anna 42` becomes `Aaaa 99`. Only ASCII punctuation and spaces stay as they are."""
    shaped = "".join(map(_shape_of, value[:longest]))
    return shaped + "…" if len(value) > longest else shaped


def _shape_of(character: str) -> str:
    if character.isdigit():
        return "9"
    if character.isalpha():
        return "A" if character.isupper() else "a"
    if character.isspace():
        return " "
    return character if character.isascii() and character.isprintable() else "?"
