"""What became of each statement or test, and a summary by cause."""

import re
from collections import Counter, defaultdict
from dataclasses import dataclass, field

CRASH, WRONG, SLOW = "CRASH", "WRONG VALUE", "out of time"


def cause_of(error: BaseException) -> str:
    """The error's first line, without the details that would keep like ones apart."""
    line = next(iter(str(error).strip().splitlines()), "")
    line = re.sub(r" \((at |unknown location|/).*|0x[0-9a-f]+", "", line)
    return f"{type(error).__name__}: {line[:110]}"


@dataclass
class Report:
    """Counts of the items that work on PyTensor, by section, and why some fail on Tenfold."""

    counted: Counter[str] = field(default_factory=Counter)
    worked: Counter[str] = field(default_factory=Counter)
    failures: dict[str, list[str]] = field(default_factory=lambda: defaultdict(list))
    notes: Counter[str] = field(default_factory=Counter)

    def add(self, section: str, place: str, cause: str | None) -> None:
        self.counted[section] += 1
        if cause is None:
            self.worked[section] += 1
        else:
            self.failures[cause].append(place)

    @property
    def is_alarming(self) -> bool:
        return CRASH in self.failures or WRONG in self.failures

    def text(self, verbose: bool = False) -> str:
        lines = []
        for cause, places in sorted(self.failures.items(), key=lambda pair: -len(pair[1])):
            shown = places if verbose or cause in (CRASH, WRONG) else places[:2]
            lines += [f"{len(places):5} {cause}", *(f"        {place}" for place in shown)]
        rows = [(name, self.worked[name], count) for name, count in self.counted.items()]
        rows.append(("all", self.worked.total(), self.counted.total()))
        lines += ["", *(f"{name:24}{a:6} of {b:<6}{a / max(b, 1):7.1%}" for name, a, b in rows)]
        alarms = {
            f"with a {kind.lower()}": len(self.failures.get(kind, ())) for kind in (WRONG, CRASH)
        }
        return "\n".join([*lines, *(f"{n} {note}" for note, n in {**self.notes, **alarms}.items())])
