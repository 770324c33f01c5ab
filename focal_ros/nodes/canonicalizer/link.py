"""How a topic's frames fare on their way here: which never came, and whether the link keeps up."""

import time
from collections.abc import Callable, Hashable

# A link is lossy if it loses this share of so many frames, in several gaps: one is an outage.
_LOSSY_SHARE, _LOSSY_FRAMES, _LOSSY_GAPS = 0.2, 30, 3
_PROMPT_NS = 10_000_000  # a frame that waited longer may follow an overflow of our own queue
_SLOW_NS, _SLOW_FRAMES = 100_000_000, 10  # a link is slow if so many in a row take that long
_SLOW_PERIODS = 4  # a longer delay, in frame periods, is more likely a difference between clocks


class DropCounter:
    """Counts the gaps in sequence numbers, which each publisher of a topic keeps for itself.

    Where the publisher is not known, a number continues the sequence that is nearest below it.
    """

    def __init__(self, count_publishers: Callable[[], int]) -> None:
        self._count_publishers = count_publishers
        self._latest: dict[Hashable, list[int]] = {}  # of each sequence, the longest silent first
        self.dropped: int | None = 0  # None if the middleware numbers nothing, as Cyclone DDS

    def add(self, number: int | None, publisher: Hashable) -> int:
        """Returns how many messages are missing just before this one."""
        if number is None or self.dropped is None:
            self.dropped = None
            return 0
        latest = self._latest.setdefault(publisher, [])
        before = max((one for one in latest if one < number), default=None)
        if before != number - 1:
            sequences = max(1, self._count_publishers()) if publisher is None else 1
            if before is None or len(latest) < sequences:  # a publisher's first message
                latest[:] = [*latest, number][-sequences:]
                return 0
        self.dropped += number - before - 1
        latest.remove(before)
        latest.append(number)
        return number - before - 1

    def forget_publishers(self) -> None:
        self._latest.clear()


class Link:
    """A full link either loses frames, or holds their publisher back and loses none."""

    def __init__(self) -> None:
        self._arrived = 0  # since the last look at the losses
        self._gaps: list[int] = []  # likewise: the frames in each gap that arose on the way
        self._slow = 0  # frames in a row
        self._received_ns = 0

    def add(self, sent_ns: int, received_ns: int, gap: int) -> None:
        """Takes note of a frame, which follows `gap` missing ones."""
        self._arrived += 1
        if gap and time.time_ns() - received_ns < _PROMPT_NS:
            self._gaps.append(gap)
        period_ns, self._received_ns = received_ns - self._received_ns, received_ns
        slow = _SLOW_NS < received_ns - sent_ns < _SLOW_PERIODS * period_ns
        self._slow = self._slow + 1 if slow else 0

    def trouble(self) -> str:
        """What has gone wrong since it last said so, if anything."""
        if self._slow >= _SLOW_FRAMES:
            self._slow = 0
            return f"frames take over {_SLOW_NS / 1e9} s to arrive"
        lost, several = sum(self._gaps), len(self._gaps) >= _LOSSY_GAPS
        sent = lost + self._arrived
        if self._arrived < _LOSSY_FRAMES and not (several and sent >= _LOSSY_FRAMES):
            return ""
        self._arrived, self._gaps = 0, []
        return f"lost {lost} of {sent} frames" if several and lost >= _LOSSY_SHARE * sent else ""
