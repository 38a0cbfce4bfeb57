"""A dict that can be part of a frozen record."""

from typing import Any, NoReturn, TypeVar

V = TypeVar("V")


def _refuse(*arguments: object, **keywords: object) -> NoReturn:
    raise TypeError("this dict cannot be changed; make a new one, as in {**old, name: value}")


class FrozenDict(dict[str, V]):
    __setitem__ = __delitem__ = __ior__ = clear = pop = popitem = setdefault = update = _refuse

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(frozenset(self.items()))

    def __reduce__(self) -> tuple[Any, ...]:
        return FrozenDict, (dict(self),)


EMPTY: FrozenDict[Any] = FrozenDict()
