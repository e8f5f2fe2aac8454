"""The time that a turn may give to the layer."""

import time
from dataclasses import dataclass, field


@dataclass
class Deadline:
    seconds: float
    """It can change on the way, since the config is read within the deadline too."""
    started: float = field(default_factory=time.monotonic)

    @property
    def at(self) -> float:
        """On the monotonic clock."""
        return self.started + self.seconds

    @property
    def left(self) -> float:
        return self.at - time.monotonic()
