"""A check is a named property, tried on examples that hypothesis draws."""

import inspect
import warnings
from collections.abc import Callable
from typing import Any, NoReturn, TypeAlias

import attrs
import hypothesis
import hypothesis.strategies as st
import numpy as np

Property: TypeAlias = Callable[..., None]

GENERATORS = st.integers(0, 2**32).map(np.random.default_rng)


class CheckFailed(AssertionError):
    """Raised by a check that fails. The message states the rule, and what was seen."""


class CheckSkipped(UserWarning):
    """Warns that a check could not run on its subject, and says why."""


@attrs.frozen
class Check:
    """One named property of a problem, an oracle or the like. `rule` says what must hold."""

    name: str
    rule: str
    _trial: Callable[[], None] = attrs.field(repr=False)

    def __call__(self) -> str | None:
        """Runs the check, and returns None if it passes.

        If it cannot run, it warns with `CheckSkipped` and returns the reason.

        Raises:
            CheckFailed: If the rule does not hold.
        """
        try:
            self._trial()
        except CheckSkipped as reason:
            warnings.warn(f"{self.name} was skipped: {reason}", CheckSkipped, stacklevel=2)
            return str(reason)
        except Exception as error:
            # Hypothesis wraps a failure that does not repeat, as with an oracle that learns.
            cause = error.exceptions[0] if isinstance(error, ExceptionGroup) else error
            seen = cause if isinstance(cause, CheckFailed) else f"{type(cause).__name__}: {cause}"
            raise CheckFailed(f"{self.name}: {self.rule} Seen: {seen}") from error
        return None

    def __str__(self) -> str:
        return self.name


def require(holds: object, seen: str) -> None:
    """Fail the running check unless `holds` is true. `seen` says what was observed."""
    if not holds:
        raise CheckFailed(seen)


def skip(reason: str) -> NoReturn:
    """Ends a check that cannot run on its subject."""
    raise CheckSkipped(reason)


class Suite:
    """The properties of one interface. Each takes the subject, and then what was drawn."""

    def __init__(self) -> None:
        self._properties: list[tuple[Property, int, dict[str, st.SearchStrategy[Any]]]] = []

    def holds(
        self, examples: int = 12, **drawn: st.SearchStrategy[Any]
    ) -> Callable[[Property], Property]:
        """Return a decorator that adds a property, whose docstring states the rule.

        Args:
            examples: How many examples to try.
            **drawn: A hypothesis strategy for each of the property's arguments after the subject.
        """

        def add(claim: Property) -> Property:
            self._properties.append((claim, examples, drawn))
            return claim

        return add

    def on(self, subject: Any, most_examples: int | None = None) -> list[Check]:
        """Return a check of `subject` for each property, with at most `most_examples` examples."""
        return [
            _check(claim, subject, min(examples, most_examples or examples), drawn)
            for claim, examples, drawn in self._properties
        ]


def _check(
    claim: Property, subject: Any, examples: int, drawn: dict[str, st.SearchStrategy[Any]]
) -> Check:
    def trial() -> None:
        @hypothesis.seed(0)
        @hypothesis.settings(
            max_examples=examples,
            database=None,
            deadline=None,
            phases=[
                hypothesis.Phase.generate
            ],  # an example can be costly, and a seed does not shrink
            report_multiple_bugs=False,
            suppress_health_check=list(hypothesis.HealthCheck),
        )
        @hypothesis.given(st.fixed_dictionaries(drawn))
        def attempt(arguments: dict[str, Any]) -> None:
            claim(subject, **arguments)

        attempt()

    return Check(claim.__name__, " ".join((inspect.getdoc(claim) or "").split()), trial)
