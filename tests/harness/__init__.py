"""Servers for tests and benchmarks: deltad, S3 stores, and a proxy that makes a store misbehave.

Everything listens on 127.0.0.1. Nothing here depends on pytest; conftest.py holds the fixtures.
"""

from .deltad import Deltad, Principal, Storage
from .fault_proxy import FaultProxy, Hold, Request, Rule
from .s3 import Bucket, S3Access, S3Server, find_server, start_garage, start_minio, start_moto
from .system import ROOT, free_port, isolate_environment, wait_until

__all__ = [
    "ROOT",
    "Bucket",
    "Deltad",
    "FaultProxy",
    "Hold",
    "Principal",
    "Request",
    "Rule",
    "S3Access",
    "S3Server",
    "Storage",
    "find_server",
    "free_port",
    "isolate_environment",
    "start_garage",
    "start_minio",
    "start_moto",
    "wait_until",
]
