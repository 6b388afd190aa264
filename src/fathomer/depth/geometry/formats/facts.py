"""What a rig's files state, by role and camera."""

from dataclasses import dataclass, field

import numpy as np

from fathomer.core.arrays import Array
from fathomer.core.errors import InputError
from fathomer.core.names import plain
from fathomer.depth.geometry.formats.entries import Entries

LEFT, RIGHT = 0, 1
MILLIMETRES = {"mm": 1.0, "cm": 10.0, "m": 1000.0}
TEXT = ()  # the counts of a role that holds no numbers


@dataclass(frozen=True)
class Fact:
    """One entry in one role."""

    key: str
    value: Array | str
    counts: tuple[int, ...]  # how many numbers the role holds
    origin: object
    units: tuple[str, ...] = ()  # that a length in it may be in; none if nothing says

    @property
    def fits(self) -> bool:
        """Whether the value is of the kind that the role holds."""
        if isinstance(self.value, str):
            return self.counts == TEXT
        return self.value.size in self.counts

    @property
    def numbers(self) -> Array:
        """The value as a flat array. One that does not fit its role is refused here, when it is first needed."""
        if isinstance(self.value, str):
            cause = f"{self.key} is not a number or a list of numbers ({self.value[:40]!r})"
            raise InputError(self.origin, cause, "Correct it")
        if not self.fits:
            cause = f"{self.key} has {self.value.size} numbers instead of {' or '.join(map(str, self.counts))}"
            raise InputError(self.origin, cause, "Correct it, with points for decimals")
        if not (np.abs(self.value) < 1e9).all():
            raise InputError(self.origin, f"{self.key} holds a value that is not a usable number", "Calibrate again")
        return self.value.ravel()


@dataclass
class Facts:
    """What one or more files state, by role and eye. The eye is None where a key names no camera."""

    known: dict[tuple[str, int | None], Fact] = field(default_factory=dict)
    others: Entries = field(default_factory=dict)  # the entries that have no role

    def add(self, role: str, eye: int | None, fact: Fact) -> None:
        """Two keys may have one role only if they agree. One that fits the role displaces one that does not."""
        earlier = self.known.get((role, eye))
        if earlier is None or (fact.fits and not earlier.fits):
            self.known[role, eye] = fact
        elif fact.fits and not np.array_equal(np.ravel(earlier.value), np.ravel(fact.value)):
            origin = fact.origin if fact.origin == earlier.origin else f"{earlier.origin}, {fact.origin}"
            cause = f"{earlier.key} and {fact.key} disagree on the {role}"
            raise InputError(origin, cause, "Name one rig's files with --calibration, each value in them once")

    def get(self, role: str, *eyes: int | None) -> Fact | None:
        """The fact for the first of these eyes that has one; by default, the one that names no camera."""
        for eye in eyes or (None,):
            if (role, eye) in self.known:
                return self.known[role, eye]
        return None

    def numbers(self, role: str, *eyes: int | None) -> Array | None:
        """As `get`, for the fact's numbers."""
        fact = self.get(role, *eyes)
        return None if fact is None else fact.numbers

    def text(self, role: str, *eyes: int | None) -> str:
        """As `get`, for text, in lower case without punctuation. It is empty if there is none."""
        fact = self.get(role, *eyes)
        return plain(fact.value) if fact is not None and isinstance(fact.value, str) else ""
