"""How a table's cells name a model's values, where its maker knows more than the library."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field

from ginitree.columns import Feature, label_text
from ginitree.errors import InputError
from ginitree.model import Model


@dataclass(frozen=True)
class Reading:
    dates: Mapping[str, Callable[[float], str]] = field(default_factory=dict)
    """The features whose numbers are seconds since 1970 in UTC, and how to spell each as a date."""
    finders: Mapping[str, Callable[[str], int | None]] = field(default_factory=dict)
    """By feature: the index of the category that a text names, if there are other spellings."""
    seen: Mapping[str, Sequence[str]] = field(default_factory=dict)
    """By feature: other spellings that the training table had."""

    def spellings(self, feature: Feature) -> dict[str, int]:
        """Each category's own text, and after those the usual variants that mean the same."""
        texts = [label_text(level) for level in feature.categories or ()]
        codes = {text: code for code, text in enumerate(texts)}
        if len(codes) < len(texts):
            raise InputError(
                f"This format reads categories as text, and two of {feature.name!r} are spelled "
                "alike. Give them one type."
            )
        if find := self.finders.get(feature.name):
            for code, text in enumerate(texts):
                cases = (text.lower(), text.upper(), text.title(), text.capitalize())
                codes |= {v: code for v in (*cases, f"{text}.0") if find(v) == code}
            for text in self.seen.get(feature.name, ()):
                if (found := find(text)) is not None and found >= 0:
                    codes[text] = found
        return codes


PLAIN = Reading()


def refuse_unless_one_way(model: Model, form: str) -> None:
    """For the formats that take each row to one leaf, and cannot fail."""
    if model.params.missing == "fractional":
        raise InputError(
            f'{form} cannot express missing "fractional", which sends a row down both sides of a '
            "split. Export JSON, or train with another setting of missing."
        )
    if model.params.unseen == "error" and any(f.categories is not None for f in model.features):
        raise InputError(
            f'{form} cannot express unseen "error", as it has no way to refuse a row. Export with '
            'unseen "missing" to count an unseen category as a gap.'
        )


def label_type(model: Model, form: str) -> type:
    """The one type that a column of predictions can have."""
    labels = model.classes or (0.0,)
    types = set(map(type, labels))
    if len(types) > 1 and types != {int, float}:
        raise InputError(f"{form} cannot express classes of mixed types. Give them one type.")
    most = 2**63 if types == {int} else 2**53
    if any(type(label) is int and abs(label) >= most for label in labels):
        raise InputError(f"{form} cannot express a class that is so long a number. Make it text.")
    return types.pop() if len(types) == 1 else float
