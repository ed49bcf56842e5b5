"""One delta-rs writer appending rows through the gateway, beside the same writer going direct.

The two take turns of a few appends, so that both meet the same noise and length of log.
"""

import time

import pyarrow
from deltalake import DeltaTable, write_deltalake

import floors
from rig import Floor, Result, Rig, WrongResult, note

ROWS = pyarrow.table({"id": range(100)})
APPENDS_A_TURN = 10


class Writer:
    def __init__(self, url: str, options: dict[str, str]) -> None:
        write_deltalake(url, ROWS, storage_options=options)
        self.url = url
        self.table = DeltaTable(url, storage_options=options)
        self.seconds = 0.0

    def take_turn(self) -> None:
        start = time.perf_counter()
        for _ in range(APPENDS_A_TURN):
            write_deltalake(self.table, ROWS, mode="append")
        self.seconds += time.perf_counter() - start


def run(rig: Rig) -> list[Result]:
    with rig.deltad() as daemon:
        direct = Writer(f"{rig.near.url}/writer-direct", rig.far.storage_options)
        gateway = Writer(f"{rig.near.url}/writer-gateway", daemon.storage_options())
        appends = 0
        while direct.seconds < rig.seconds:
            direct.take_turn()
            gateway.take_turn()
            appends += APPENDS_A_TURN

    for writer in (direct, gateway):
        files = DeltaTable(writer.url, storage_options=rig.near.storage_options).file_uris()
        if len(files) != appends + 1:
            raise WrongResult(f"{writer.url} has {len(files)} files after {appends + 1} writes")
    note(f"{appends} appends each")
    rates = appends / gateway.seconds, appends / direct.seconds
    floor = Floor("two PUTs", 1000 / (2 * floors.put_ms(rig.far)))
    return [
        Result("One delta-rs writer through the gateway", "commits/s", *rates, 0.9, floor=floor)
    ]
