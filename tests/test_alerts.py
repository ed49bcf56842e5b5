"""config/alerts.yml, judged by promtool."""

import re

import yaml

from harness import ROOT
from monitoring import promtool, scrape

RULES_PATH = ROOT / "config/alerts.yml"
RULES = yaml.safe_load(RULES_PATH.read_text())["groups"][0]["rules"]
STATE = 'deltad_storage_state{{storage="lake",state="{}"}}'.format
BUCKET = 'deltad_commit_duration_seconds_bucket{{front="rest",le="{}"}}'.format
BYPASSED = 'deltad_storage_bypassed_tables{storage="lake"}'
CONDITIONAL = 'deltad_storage_conditional_put{storage="lake"}'
FAILED_JOBS = 'deltad_jobs_ended_total{type="vacuum",state="failed"}'
DROPPED = 'deltad_webhook_notices_total{outcome="dropped"}'
MINUTES = 90


def flat(value):
    return f"{value}+0x{MINUTES}"


def rising(per_minute):
    return f"0+{per_minute}x{MINUTES}"


# A busy daemon, close to several thresholds, with a failure that is long past.
HEALTHY = {
    'up{job="deltad"}': flat(1),
    STATE("owned"): flat(1),
    STATE("unreachable"): flat(0),
    STATE("other_owner"): flat(0),
    "deltad_oldest_claim_age_seconds": flat(30),
    BYPASSED: flat(0),
    CONDITIONAL: flat(0),
    'deltad_commits_total{front="rest"}': rising(1000),
    'deltad_commit_failures_total{front="rest"}': rising(40),
    BUCKET(5): rising(995),
    BUCKET(10): rising(1000),
    BUCKET("+Inf"): rising(1000),
    "deltad_commits_queued": flat(900),
    'deltad_store_requests_total{storage="lake"}': rising(1000),
    'deltad_store_errors_total{storage="lake"}': rising(40),
    'deltad_store_throttling{storage="lake"}': "1 0 0 " * (MINUTES // 3 + 1),
    FAILED_JOBS: f"0 {flat(1)}",
    'deltad_tables{mode="frozen"}': "0+0x70 1+0x20",
    "deltad_cache_hits_total": rising(100),
    "deltad_cache_misses_total": rising(50),
    "deltad_cache_evictions_total": rising(50),
    DROPPED: f"0 {flat(1)}",
}
# What differs from that when the alert, and no other, fires.
TROUBLES = {
    "DeltadDown": {'up{job="deltad"}': flat(0)},
    "DeltadStorageUnreachable": {STATE("owned"): flat(0), STATE("unreachable"): flat(1)},
    "DeltadStorageNotOwned": {STATE("owned"): flat(0), STATE("other_owner"): flat(1)},
    "DeltadClaimStuck": {"deltad_oldest_claim_age_seconds": rising(60)},
    "DeltadUnsafeBypass": {BYPASSED: flat(1)},
    "DeltadCommitsFailing": {'deltad_commit_failures_total{front="rest"}': rising(60)},
    "DeltadBypass": {BYPASSED: flat(1), CONDITIONAL: flat(1)},
    "DeltadCommitsSlow": {BUCKET(5): rising(980)},
    "DeltadQueueLong": {"deltad_commits_queued": flat(1100)},
    "DeltadStoreErrors": {'deltad_store_errors_total{storage="lake"}': rising(60)},
    "DeltadStoreThrottling": {'deltad_store_throttling{storage="lake"}': flat(1)},
    "DeltadMirrorDamaged": {'deltad_storage_mirror_damaged{storage="lake"}': flat(1)},
    "DeltadReloadFailed": {"deltad_reload_failed": flat(1)},
    "DeltadJobFailed": {FAILED_JOBS: "0+0x80 1+0x10"},
    "DeltadTableFrozen": {'deltad_tables{mode="frozen"}': flat(1)},
    "DeltadCacheTooSmall": {"deltad_cache_misses_total": rising(200)},
    "DeltadWebhookFailing": {DROPPED: "0+0x80 1+0x10"},
}


def scenario(name, series, firing):
    expected = [{"labels": f'{{alertname="{alert}"}}', "value": 1} for alert in firing]
    query = 'count by (alertname) (ALERTS{alertstate="firing"})'
    return {
        "name": name,
        "interval": "1m",
        "input_series": [{"series": s, "values": v.strip()} for s, v in series.items()],
        "promql_expr_test": [{"expr": query, "eval_time": f"{MINUTES}m", "exp_samples": expected}],
    }


def test_the_rules_are_valid():
    promtool("check", "rules", RULES_PATH)


def test_each_alert_fires_for_its_own_trouble_alone(tmp_path):
    assert list(TROUBLES) == [rule["alert"] for rule in RULES]
    tests = [scenario(name, HEALTHY | series, [name]) for name, series in TROUBLES.items()]
    tests += [scenario("healthy", HEALTHY, []), scenario("never scraped", {}, ["DeltadDown"])]
    suite = {"rule_files": [str(RULES_PATH)], "evaluation_interval": "1m", "tests": tests}
    (tmp_path / "suite.yml").write_text(yaml.safe_dump(suite))
    promtool("test", "rules", tmp_path / "suite.yml")


def test_the_scenarios_use_series_that_the_daemon_has(deltad):
    real = {name.replace('"warehouse"', '"lake"') for name in scrape(deltad)}
    assert set(HEALTHY) - real == {'up{job="deltad"}'}


def test_the_manual_has_every_alert_and_metric(deltad):
    manual = (ROOT / "docs/monitoring.md").read_text()
    assert re.findall(r"^### (Deltad\w+)", manual, re.M) == [rule["alert"] for rule in RULES]
    families = re.findall(r"^# TYPE (\w+)", deltad.get("/metrics").text, re.M)
    assert [name for name in families if f"`{name}`" not in manual] == []
