"""The delta-sharing client, as a process that serves the commands below. See worker.py."""

import base64
import datetime
import pickle

import delta_sharing
import numpy
import pandas

from worker import serve


def plain(value):
    """Without the types of numpy and pandas. To pandas a null number is NaN, so NaN is None."""
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple | numpy.ndarray):
        return [plain(item) for item in value]
    if pandas.isna(value):
        return None
    if isinstance(value, pandas.Timestamp | numpy.datetime64):
        moment = pandas.Timestamp(value).to_pydatetime()
        return moment.astimezone(datetime.UTC) if moment.tzinfo else moment
    return value.item() if isinstance(value, numpy.generic) else value


def pickled(frame):
    """JSON has no dates, decimals or bytes."""
    return base64.b64encode(pickle.dumps(plain(frame.to_dict("records")))).decode()


def rows(url, **options):
    return pickled(delta_sharing.load_as_pandas(url, **options))


def changes(url, **options):
    return pickled(delta_sharing.load_table_changes_as_pandas(url, **options))


def version(url, **options):
    return delta_sharing.get_table_version(url, **options)


def schema(url, **options):
    return delta_sharing.get_table_metadata(url, **options).schema_string


def walk(profile):
    """The name of each share, schema and table."""
    client, names = delta_sharing.SharingClient(profile), []
    for share in client.list_shares():
        names.append(share.name)
        for schema in client.list_schemas(share):
            names.append(f"{schema.share}.{schema.name}")
            names += [f"{t.share}.{t.schema}.{t.name}" for t in client.list_tables(schema)]
    return names


def all_tables(profile):
    tables = delta_sharing.SharingClient(profile).list_all_tables()
    return [f"{table.share}.{table.schema}.{table.name}" for table in tables]


serve(rows, changes, version, schema, walk, all_tables)
