"""Room on a disk. Redis stops when it cannot write, so the last of it is never given away."""

import shutil
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from unbraid.jobs.problems import Refusal

_LARGEST_MARGIN = 256 << 20
_LEAST_GARBAGE = 16 << 20


@dataclass(frozen=True)
class Disk:
    free: int
    margin: int  # Kept for the work that was accepted, and for deleting.

    @classmethod
    def of(cls, folder: Path) -> Self:
        usage = shutil.disk_usage(folder)
        return cls(usage.free, min(usage.total // 16, _LARGEST_MARGIN))

    @property
    def is_exhausted(self) -> bool:
        """Whether Redis cannot be expected to run on it."""
        return self.free < self.margin // 256

    def require_room(self, size: int) -> None:
        if self.free < size + self.margin:
            raise Refusal("disk_full")

    def calls_for_rewrite(self, log: int, live: int) -> bool:
        """Whether a `log` of so many bytes, of which `live` still count, should be written anew."""
        garbage, spare = log - live, self.free - live - self.margin
        is_mostly_garbage = garbage > max(live, min(self.margin, _LEAST_GARBAGE))
        is_in_the_way = garbage > max(spare, self.margin // 4)
        return (is_mostly_garbage or is_in_the_way) and self.free > live
