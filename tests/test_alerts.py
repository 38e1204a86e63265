"""The example rules, under promtool. Each app in its test has one fault, or none."""

import re
import shutil
import subprocess

import pytest
import yaml
from prometheus_client.parser import text_string_to_metric_families

from streamnb import AdaptiveBayes, SpamFilter
from streamnb.engine.drift import drift_of
from streamnb.engine.layout import Layout
from streamnb.engine.scoring import Extras
from streamnb.service.api.metrics import Metrics
from streamnb.service.api.sources import Saved
from streamnb.service.monitoring import metrics
from streamnb.service.monitoring.status import PartitionStatus, Status
from tests.broker import free_port
from tests.engine.test_join import HAM, SPAM, Stream, message
from tests.support import REPO, require
from tests.test_probes import HOST, get, soon

RULES = REPO / "monitoring" / "alerts.yml"
ALL = [rule for group in yaml.safe_load(RULES.read_text())["groups"] for rule in group["rules"]]

SOUND, FAULTY = 150, 65  # minutes, in that order
WEEK = 604_800

# Each of two instances. A counter is given by what it gains in a minute.
WELL = {
    "up": 1,
    'streamnb_predictions_total{verdict="ham"}': 85,
    'streamnb_predictions_total{verdict="spam"}': 15,
    'streamnb_wrong_verdicts_total{label="ham"}': 0.2,
    'streamnb_wrong_verdicts_total{label="spam"}': 1,
    "streamnb_weighed_labels_total": 10,
    "streamnb_doubted_labels_total": 0.1,
    "streamnb_rejects_total": 0.7,
    "streamnb_recoveries_total": 0.01,
    "streamnb_snapshot_failures_total": 0,
    "streamnb_snapshot_age_seconds": WEEK / 4,
    "streamnb_healthy": 1,
    "streamnb_ready": 1,
    "streamnb_table_fill": 0.5,
    "streamnb_drifting": 0,
    "streamnb_lessons_applied_total": 10,
    'streamnb_message_lag{partition="0"}': 900,
    'streamnb_label_lag{partition="0"}': 2,
    'streamnb_waiting_labels{partition="0"}': 500,
    'streamnb_window_seconds{partition="0"}': WEEK,
    'streamnb_label_window_seconds{partition="0"}': WEEK,
    "streamnb_api_ready": 1,
    "streamnb_api_model_age_seconds": 1,
    'streamnb_api_requests_total{status="200"}': 100,
    'streamnb_api_requests_total{status="400"}': 10,
    'streamnb_api_requests_total{status="500"}': 0.1,
}


def named(*words):
    return [series for series in WELL if all(word in series for word in words)]


def change(words, value):
    [series] = named(*words.split())
    return {series: value}


def rising(start, step):
    return f"{start}+{step}x{FAULTY}"


def verdicts(ham, spam):
    return change("predictions ham", ham) | change("predictions spam", spam)


# By app: what changes, and the alert that this must raise.
APPS = {
    "well": ({}, None),
    "busy": ({each: 5 * WELL[each] for each in named("_total")}, None),
    "idle": (dict.fromkeys(named("_total"), 0), None),
    "catching-up": (change("message_lag", f"90000-1000x{FAULTY}"), None),
    "blocks-all": (verdicts(0, 100), "SpamShareRose"),
    "blocks-none": (verdicts(100, 0), "SpamShareFell"),
    "blocks-ham": (change("wrong ham", 1), "GoodMessagesBlocked"),
    "misses-spam": (change("wrong spam", 4), "ClassMissed"),
    "is-lied-to": (change("doubted", 1), "LabelsDoubted"),
    "evicts": (change("fill", 7 / 8), "ModelNearlyFull"),
    "drifts": (change("drifting", 1), "ModelDrifting"),
    "drifted-and-idle": (change("drifting", 1) | change("lessons_applied", 0), None),
    "gone": ({"up": 0}, "Down"),
    "stuck": (change("healthy", 0), "WorkerStuck"),
    "cut-off": (change("streamnb_ready", 0), "WorkerNotReady"),
    "slow": (change("message_lag", rising(900, 100)), "FallingBehind"),
    "slow-on-labels": (change("label_lag", rising(2, 100)), "FallingBehind"),
    "unsteady": (change("recoveries", 1), "WorkerKeepsRecovering"),
    "untrimmed": (change("snapshot_age", 0.6 * WEEK), "SnapshotOld"),
    "may-not-delete": (change("snapshot_failures", 0.1), "SnapshotFailed"),
    "short-of-disk": (change("streamnb_window", 3600), "CacheFull"),
    "wrong-keys": (change("waiting", rising(500, 10)), "LabelsWaiting"),
    "new-format": (change("rejects", 20), "RecordsRejected"),
    "api-behind": (change("model_age", rising(1, 60)), "ApiModelOld"),
    "api-empty": (change("api_ready", 0), "ApiNotReady"),
    "api-failing": (change("requests 500", 10), "ApiFailing"),
}


def values(series, before, after):
    if "_total" in series:
        return f"0+{before}x{SOUND - 1} {before * SOUND}+{after}x{FAULTY}"
    return f"{before}+0x{SOUND - 1} {after if isinstance(after, str) else rising(after, 0)}"


def inputs(app, changes):
    for series, usual in WELL.items():
        name, _, labels = series.rstrip("}").partition("{")
        for instance in "ab":
            yield {
                "series": f'{name}{{job="streamnb-{app}",instance="{instance}",{labels}}}',
                "values": values(series, usual, changes.get(series, usual)),
            }


def fired_by(minute, alerts):
    """A test that exactly these have fired, at any time until then."""
    labels = (f'{{job="streamnb-{app}",alertname="Streamnb{name}"}}' for app, name in alerts)
    return {
        "expr": 'group by (job, alertname) (count_over_time(ALERTS{alertstate="firing"}[1d]))',
        "eval_time": f"{minute}m",
        "exp_samples": [{"labels": each, "value": 1} for each in labels],
    }


@pytest.fixture
def promtool():
    require(shutil.which("promtool"), "promtool, which comes with Prometheus")

    def run(*arguments):
        done = subprocess.run(["promtool", *arguments], capture_output=True, text=True)
        assert done.returncode == 0, done.stdout + done.stderr

    return run


def test_the_rules_are_sound(promtool):
    promtool("check", "rules", "--lint-fatal", RULES)


def test_each_alert_fires_for_its_fault_and_for_no_other(promtool, tmp_path):
    raised = [(app, alert) for app, (_, alert) in APPS.items() if alert]
    assert {f"Streamnb{alert}" for _, alert in raised} == {r["alert"] for r in ALL if "alert" in r}
    test = {
        "interval": "1m",
        "input_series": [one for app, (changes, _) in APPS.items() for one in inputs(app, changes)],
        "promql_expr_test": [fired_by(SOUND - 1, []), fired_by(SOUND + FAULTY, raised)],
    }
    whole = {"rule_files": [str(RULES)], "evaluation_interval": "2m", "tests": [test]}
    (path := tmp_path / "tests.yml").write_text(yaml.safe_dump(whole))
    promtool("test", "rules", path)


def exported():
    """Each series that a worker or the API gives, once it has had some work."""
    stream, status = Stream(), Status(partitions={0: PartitionStatus(*[0] * 8)})
    stream.send(message(0, HAM), message(1, SPAM), message(0), message(1), message(2, HAM))
    status.count(stream.output)
    status.drift = drift_of(AdaptiveBayes())
    with metrics.endpoints(status, HOST, port := free_port()):
        soon(lambda: get(port, "/metrics")[0] == 200)
        text = get(port, "/metrics")[1]
    api = Metrics()
    for code in (200, 400, 500):
        api.on_request(code, 0.1)
    texts = text, api.text(Saved(SpamFilter(), Layout(), Extras(), 0)).decode()
    for family in (each for text in texts for each in text_string_to_metric_families(text)):
        for name, labels, *_ in family.samples:
            pairs = ",".join(f'{key}="{value}"' for key, value in labels.items())
            yield f"{name}{{{pairs}}}" if pairs else name


def test_the_rules_and_their_test_name_only_series_that_are_exported():
    assert WELL.keys() - set(exported()) == {"up"}
    used = set(re.findall(r"(?<!:)\bstreamnb_\w+", " ".join(rule["expr"] for rule in ALL)))
    assert used == {series.partition("{")[0] for series in WELL} - {"up"}
