"""What a round must have had an effect with, to count as proof."""

from collections import Counter

from . import history as h

WRITES = ("REST commit", "PUT /v1/log", "gateway", "DynamoDB", "Unity Catalog", "append", "restore")
READS = ("REST read", "DynamoDB read", "Unity Catalog read", "Iceberg read", "Delta Sharing read")
UPKEEP = ("checkpoint", "cleanup", "optimize", "Z-order", "purge", "vacuum", "iceberg")
OTHERS = ("scheduler", "pin", "retry", "refused feature")
WEATHER = ("delay", "late write", "dropped request", "dropped reply", "SlowDown")
FAULTS = (
    "cut connections",
    "commit never arrives",
    "commit never answered",
    "commit lands after SIGKILL",
    "restore during a delete",
    "SIGKILL daemon",
    "SIGSTOP daemon",
    "SIGKILL worker",
    "SIGSTOP worker",
    "lost data directory",
)
REQUIRED = WRITES + READS + UPKEEP + OTHERS + WEATHER + FAULTS
REWRITES = {"OPTIMIZE": "optimize", "ZORDER": "Z-order", "REORG": "purge"}


class Coverage:
    """Maintenance counts by what it did to the bucket, and a write once it is acknowledged."""

    def __init__(self) -> None:
        self.effects: Counter[str] = Counter()
        self._fronts: dict[str, str] = {}
        self._began = False

    def apply(self, event: h.Event) -> None:
        if effect := self._effect_of(event):
            self.effects[effect] += 1

    def _effect_of(self, event: h.Event) -> str | None:
        match event:
            case h.Began():
                self._began = True
            case _ if not self._began:
                pass
            case h.Asked():
                self._fronts[event.mark] = event.front
            case h.Acknowledged():
                return self._fronts.pop(event.mark, "retry")
            case h.Read():
                return event.front
            case h.Committed() if event.removes:
                return REWRITES.get(event.operation)
            case h.Checkpointed():
                return "checkpoint"
            case h.Deleted() if event.path.startswith("_delta_log/0"):
                return "cleanup"
            case h.Deleted() if event.path.startswith("row-"):
                return "vacuum"
            case h.JobEnded(error=None, scheduled=True):
                return "scheduler"
            case h.JobEnded(error=None, type="iceberg"):
                return "iceberg"
            case h.JobEnded(error=str(error)) if "UNSUPPORTED_FEATURE" in error:
                return "refused feature"
            case h.Pinned():
                return "pin"
            case h.Fault():
                return event.name
        return None

    def missing(self) -> list[str]:
        return [effect for effect in REQUIRED if not self.effects[effect]]
