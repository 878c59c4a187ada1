"""The names that training, validation and test splits go by."""

import re
from collections.abc import Sequence

SPLIT_WORD = re.compile(
    r"(?P<train>train(?:ing|val)?)|(?P<val>e?val(?:idation|uation|id)?|dev)|(?P<test>test(?:ing)?|holdout)"
)


def split_role(name: str) -> str | None:
    """Which of train, val and test a name such as `seg_train`, `Valid2017` or `TestSet` stands for."""
    words = re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)
    bare = (re.sub(r"(data)?(set|images)?$", "", word.lower()) for word in words)
    return next((match.lastgroup for match in map(SPLIT_WORD.fullmatch, bare) if match), None)


def split_roles(names: Sequence[str]) -> list[str | None]:
    """Each name's role. Names that differ only in it, such as `mytrain` and `mytest`, need no word break."""
    matches = [SPLIT_WORD.search(name.lower()) for name in names]
    rests = [SPLIT_WORD.sub("", match.string) for match in matches if match]
    if len(rests) > 1 and len(set(rests)) == 1:
        return [match and match.lastgroup for match in matches]
    return list(map(split_role, names))
