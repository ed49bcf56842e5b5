"""delta-rs, in a process of its own so that it cannot hold up the proxy."""

import multiprocessing

import deltalake
import pyarrow as pa

CALL_SECONDS_MAX = 300
QUICK_RETRIES = {"max_retries": "20", "retry_timeout": "20s", "backoff_config.max_backoff": "300ms"}


def _append(url: str, options: dict[str, str], rows: list[int], mark: str) -> str | None:
    try:
        deltalake.write_deltalake(
            url,
            pa.table({"id": pa.array(rows, pa.int64())}),
            mode="append",
            storage_options=options | QUICK_RETRIES,
            commit_properties=deltalake.CommitProperties(custom_metadata={"mark": mark}),
            post_commithook_properties=deltalake.PostCommitHookProperties(False, False),
        )
    except BaseException as error:  # it may panic when an upload fails
        return repr(error)
    return None


def _read(url: str, options: dict[str, str], version: int) -> list[int] | str:
    try:
        table = deltalake.DeltaTable(url, version, options)
        result = deltalake.QueryBuilder().register("t", table).execute("SELECT id FROM t")
        return list(pa.table(result.read_all())["id"].to_pylist())
    except Exception as error:
        return str(error)


class Engine:
    def __init__(self) -> None:
        self._pool = multiprocessing.get_context("spawn").Pool(1)

    def append(self, url: str, options: dict[str, str], rows: list[int], mark: str) -> str | None:
        """Returns delta-rs's error, if any."""
        return self._pool.apply_async(_append, (url, options, rows, mark)).get(CALL_SECONDS_MAX)

    def read(self, url: str, options: dict[str, str], version: int) -> list[int]:
        rows = self._pool.apply_async(_read, (url, options, version)).get(CALL_SECONDS_MAX)
        if isinstance(rows, str):
            raise RuntimeError(f"delta-rs cannot read version {version} of {url}: {rows}")
        return rows

    def close(self) -> None:
        self._pool.terminate()
