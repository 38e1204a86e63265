"""A real, one-node Apache Kafka on 127.0.0.1, from the Apache artifacts that Maven resolves.

    python tests/broker.py PORT

runs one in the foreground, with its data in a temporary folder. It needs Java 17 and Maven.
The tests also make a cluster of three.
"""

import fcntl
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

# 4.3.0 to 4.4.0 write no transaction marker to a partition that has no leader at that moment.
VERSION = "4.2.2"
CLUSTER_ID = "c3RyZWFtbmItbG9jYWwtMQ"
CACHE = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "streamnb-broker"

POM = f"""<project xmlns="http://maven.apache.org/POM/4.0.0">
  <modelVersion>4.0.0</modelVersion>
  <groupId>streamnb</groupId><artifactId>broker</artifactId><version>0</version>
  <dependencies>
    <dependency>
      <groupId>org.apache.kafka</groupId><artifactId>kafka_2.13</artifactId>
      <version>{VERSION}</version>
    </dependency>
    <dependency>
      <groupId>org.slf4j</groupId><artifactId>slf4j-simple</artifactId><version>1.7.36</version>
    </dependency>
  </dependencies>
</project>"""


def missing_tools():
    return [tool for tool in ("java", "mvn") if not shutil.which(tool)]


def classpath():
    """Kafka's jars. Maven is asked only when they are not yet on this machine."""
    CACHE.mkdir(parents=True, exist_ok=True)
    with (CACHE / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)  # several test processes may ask at once
        return _resolve(CACHE / f"classpath-{VERSION}")


def _resolve(listing):
    jars = listing.read_text().split(os.pathsep) if listing.exists() else []
    if not jars or not all(Path(jar).is_file() for jar in jars):
        (CACHE / "pom.xml").write_text(POM)
        goal = "org.apache.maven.plugins:maven-dependency-plugin:3.6.1:build-classpath"
        options = [f"-Dmdep.outputFile={listing}", "-DincludeScope=runtime"]
        subprocess.run(["mvn", "-q", "-B", goal, *options], cwd=CACHE, check=True)
    return listing.read_text()


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


def quick_settings(port, controller=None):
    """One node that forms groups and aborts dead transactions without delay."""
    controller = controller or free_port()
    return {
        "process.roles": "broker,controller",
        "node.id": 1,
        "controller.quorum.voters": f"1@127.0.0.1:{controller}",
        "controller.listener.names": "CONTROLLER",
        "listeners": f"PLAINTEXT://127.0.0.1:{port},CONTROLLER://127.0.0.1:{controller}",
        "listener.security.protocol.map": (
            "PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT,SASL_SSL:SASL_SSL"
        ),
        "offsets.topic.replication.factor": 1,
        "offsets.topic.num.partitions": 2,
        "transaction.state.log.replication.factor": 1,
        "transaction.state.log.min.isr": 1,
        "transaction.state.log.num.partitions": 2,
        "share.coordinator.state.topic.replication.factor": 1,
        "share.coordinator.state.topic.min.isr": 1,
        "group.initial.rebalance.delay.ms": 0,
        "group.min.session.timeout.ms": 1000,
        "transaction.abort.timed.out.transaction.cleanup.interval.ms": 500,
        "log.cleaner.backoff.ms": 500,
        "log.cleaner.dedupe.buffer.size": 8_000_000,
    }


class Broker:
    """A broker with its data and its log in `folder`. It can be stopped and started again."""

    def __init__(
        self, folder, port=None, settings=None, format_options=(), heap="768m", java_options=()
    ):
        self.port = port or free_port()
        self.address = f"127.0.0.1:{self.port}"
        self.log = Path(folder) / "broker.log"
        self.process, self._java_options = None, [f"-Xmx{heap}", *java_options]
        self._properties = Path(folder) / "server.properties"
        settings = {**(settings or quick_settings(self.port)), "log.dirs": Path(folder) / "data"}
        self._properties.write_text("".join(f"{key}={value}\n" for key, value in settings.items()))
        formatting = ["format", "-t", CLUSTER_ID, "-c", self._properties, *format_options]
        if self._java("kafka.tools.StorageTool", *formatting).wait():
            raise self._failure("could not format its storage")

    def start(self):
        if listens(self.port):
            raise RuntimeError(f"port {self.port} is already in use")
        started = self._log_text().count("Kafka Server started")
        self.process = self._java("kafka.Kafka", self._properties)
        deadline = time.monotonic() + 120
        while self._log_text().count("Kafka Server started") == started:
            if self.process.poll() is not None or time.monotonic() > deadline:
                raise self._failure("did not start")
            time.sleep(0.1)

    def stop(self):
        """As `kill -9` does."""
        if self.process:
            self.process.kill()
            self.process.wait()

    def shut_down(self):
        """Gracefully: it first hands its partitions to other brokers."""
        self.process.terminate()
        self.process.wait(timeout=120)

    def __enter__(self):
        try:
            self.start()
        except BaseException:
            self.stop()
            raise
        return self

    def __exit__(self, *error):
        self.stop()

    def _java(self, *arguments):
        java = ["java", *self._java_options, "-XX:+UseSerialGC", "-XX:TieredStopAtLevel=1"]
        with self.log.open("ab") as log:
            command = [*java, "-cp", classpath(), *arguments]
            return subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=log, stderr=log)

    def _log_text(self):
        return self.log.read_text(errors="replace")

    def _failure(self, what):
        return RuntimeError(f"Kafka {what}. Its log ends:\n{self._log_text()[-3000:]}")


class Trio:
    """Three brokers, which are also the controllers. Any one of them may be down."""

    def __init__(self, folder):
        ports = {node: (free_port(), free_port()) for node in (1, 2, 3)}
        shared = {
            "controller.quorum.voters": ",".join(f"{n}@127.0.0.1:{ports[n][1]}" for n in ports),
            "default.replication.factor": 3,
            "offsets.topic.replication.factor": 3,
            "transaction.state.log.replication.factor": 3,
            "transaction.state.log.num.partitions": 1,  # so all producers have one coordinator
            "min.insync.replicas": 2,
            "transaction.state.log.min.isr": 2,
            "auto.leader.rebalance.enable": "false",
            "broker.heartbeat.interval.ms": 300,
            "broker.session.timeout.ms": 3000,
            "replica.fetch.backoff.ms": 100,
        }

        def make(node):
            (own := Path(folder) / str(node)).mkdir()
            settings = quick_settings(*ports[node]) | shared | {"node.id": node}
            return Broker(own, ports[node][0], settings, heap="384m")

        self.nodes = dict(zip(ports, _at_once(make, ports), strict=True))
        self.address = ",".join(broker.address for broker in self.nodes.values())

    def __enter__(self):
        try:
            _at_once(Broker.start, self.nodes.values())  # none starts without a quorum
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *error):
        for broker in self.nodes.values():
            broker.stop()

    def leader(self, topic, partition):
        [found] = self._ask(lambda admin: admin.describe_topics([topic]))
        leaders = {each["partition_index"]: each["leader_id"] for each in found["partitions"]}
        return self.nodes[leaders[partition]]

    def group_coordinator(self, group):
        return self.nodes[self._ask(lambda admin: admin.coordinator(group))]

    def transaction_coordinator(self):
        return self.leader("__transaction_state", 0)

    def wait_until_in_sync(self):
        """Until every partition has all three replicas, so that another broker may go."""
        for _ in range(300):
            topics = self._ask(lambda admin: admin.describe_topics())
            if all(len(each["isr_nodes"]) == 3 for topic in topics for each in topic["partitions"]):
                return
            time.sleep(0.4)
        raise RuntimeError("a broker did not catch up")

    def _ask(self, question):
        from streamnb.kafka.app import App  # `make broker` needs no package
        from streamnb.kafka.cluster import Cluster

        with Cluster(App("trio", self.address)) as cluster:
            return cluster.ask("describing the cluster", lambda: question(cluster.admin), 60)


def _at_once(function, items):
    with ThreadPoolExecutor() as pool:
        return list(pool.map(function, items))


def main():
    if len(sys.argv) != 2 or not sys.argv[1].isdigit():
        sys.exit("usage: python tests/broker.py PORT")
    if missing := missing_tools():
        sys.exit(f"The broker needs Java 17 and Maven; not found: {', '.join(missing)}")
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    print(f"Starting Apache Kafka {VERSION} ...", flush=True)
    try:
        with tempfile.TemporaryDirectory() as folder, Broker(folder, int(sys.argv[1])) as broker:
            print(f"Kafka is ready on {broker.address}. Ctrl-C stops it.", flush=True)
            broker.process.wait()
            sys.exit("Kafka stopped by itself")
    except (RuntimeError, subprocess.CalledProcessError) as error:
        sys.exit(str(error))
    except KeyboardInterrupt:
        pass


if __name__ == "__main__":
    main()
