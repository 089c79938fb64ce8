"""A real Ray cluster on one machine, cut off from everything else. Needs Linux and root.

The bridge has a network namespace of its own, with no route and no link to the host. Each node
has another, and its own mounts: workers see neither the driver's folder nor each other's files.
Nothing starts unless that isolation is confirmed, and only processes inside it are ever killed.
"""

import json
import os
import secrets
import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path

import psutil
from shortcuts import COMMAND, ROOT, wait_for

HEAD = "10.77.0.1:6379"
COUNT_NODES = """
import ray, sys, time
client, deadline = ray._raylet.GcsClient(address=sys.argv[1]), time.monotonic() + 5
while [node.state for node in client.get_all_node_info(30).values()].count(0) != int(sys.argv[2]):
    assert time.monotonic() < deadline
    time.sleep(0.2)
"""


def available():
    return sys.platform == "linux" and os.geteuid() == 0 and shutil.which("ip")


def namespace(pid):
    with suppress(OSError):
        return os.readlink(f"/proc/{pid}/ns/net")


class Box:
    """A network and mount namespace, kept open by a process that does nothing."""

    def __init__(self):
        self.holder = subprocess.Popen(
            ["unshare", "--net", "--mount", "cat"], stdin=subprocess.PIPE
        )
        wait_for(lambda: psutil.Process(self.holder.pid).name() == "cat")
        self.namespace = namespace(self.holder.pid)
        assert self.namespace not in (None, namespace(os.getpid())), "no isolation"
        self.enter = ["nsenter", "--target", str(self.holder.pid), "--net", "--mount"]

    def run(self, line):
        return subprocess.check_output([*self.enter, "sh", "-ec", line], text=True)

    def confirm_isolation(self, links):
        found = {link["ifname"] for link in json.loads(self.run("ip -json link"))}
        up = {link["ifname"] for link in json.loads(self.run("ip -json link show up")) if link}
        assert up <= links <= found, f"unexpected links: {found}"
        assert not self.run("ip route show default; ip -6 route show default"), "a default route"

    def processes(self):
        inside = (p for p in psutil.process_iter() if namespace(p.pid) == self.namespace)
        return [process for process in inside if process.pid != self.holder.pid]

    def kill_all(self):
        while processes := self.processes():
            for process in processes:
                with suppress(psutil.NoSuchProcess):
                    process.kill()

    def close(self):
        self.kill_all()
        self.holder.communicate()


class Cluster:
    """A head, node 0, and two workers. Commands run on the head, in `folder`."""

    def __init__(self, jobs=False):
        self.jobs = jobs
        self.root = Path(tempfile.mkdtemp(prefix="cc", dir="/tmp"))  # socket paths are short
        self.folder = self.root / "work"
        self.switch, self.nodes, self.starters = None, [], []
        self.variables = {
            **{name: value for name, value in os.environ.items() if not name.startswith("RAY_")},
            "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}",
            "HOME": str(self.root / "own"),
            "TMPDIR": str(self.root / "own"),
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": secrets.token_hex(16),
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9/",
            # A silent node is given up after about 15 s, and not a minute.
            "RAY_health_check_period_ms": "1000",
            "RAY_health_check_timeout_ms": "4000",
            "RAY_health_check_failure_threshold": "3",
        }

    def __enter__(self):
        try:
            self._wire()
            self.start(0, 1, 2)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *error):
        for box in filter(None, [*self.nodes, self.switch]):
            box.close()
        for starter in self.starters:
            starter.wait()
        shutil.rmtree(self.root)

    def start(self, *numbers):
        """Start Ray on these nodes with the script that deployments use, and wait for all three."""
        for number in numbers:
            options = [f"--node-ip-address=10.77.0.{number + 1}", "--num-cpus=1"]
            options.append("--object-store-memory=100000000")
            words, variables = ["worker", HEAD, *options], {}
            if number == 0:
                words = ["head", *options, f"--include-dashboard={self.jobs}"]
            elif number == 2:
                prepared = " ".join(["ray start --block --address", HEAD, *options])
                words, variables = ["kuberay"], {"KUBERAY_GEN_RAY_START_CMD": prepared}
            with (self.root / f"node-{number}.log").open("a") as log:
                script = [ROOT / "deploy/start-ray.sh", *words]
                self.starters.append(
                    self.popen(script, number, stdout=log, stderr=log, **variables)
                )
            if number == 0:
                self.await_nodes(1)
        self.await_nodes(3)

    def await_nodes(self, count):
        program = [sys.executable, "-c", COUNT_NODES, HEAD, str(count)]

        def reached():
            assert self.starters[0].poll() is None, "the head has ended"
            return self.run(program).returncode == 0

        try:
            wait_for(reached, seconds=150)
        except AssertionError:
            logs = "\n".join(path.read_text()[-1500:] for path in self.root.glob("node-*.log"))
            raise AssertionError(f"the cluster did not come to {count} nodes:\n{logs}") from None

    def link(self, number, state):
        """Cut a node off ("down"), or connect it again ("up")."""
        self.switch.run(f"ip link set port{number} {state}")

    def popen(self, words, node=0, stdout=subprocess.PIPE, stderr=subprocess.PIPE, **variables):
        return subprocess.Popen(
            [*self.nodes[node].enter, "env", f"--chdir={self.folder}", *map(str, words)],
            env={**self.variables, **variables},
            stdout=stdout,
            stderr=stderr,
            text=True,
        )

    def run(self, words, **variables):
        process = self.popen(words, **variables)
        stdout, stderr = process.communicate(timeout=400)
        return subprocess.CompletedProcess(words, process.returncode, stdout, stderr)

    def comity(self, *words, **variables):
        return self.run([*COMMAND, *words], **variables)

    def actors(self):
        """The processes of comity's Ray actors, on all nodes."""
        found = []
        for process in (process for node in self.nodes for process in node.processes()):
            with suppress(psutil.Error):
                if "".join(process.cmdline()).startswith(("ray::HostActor", "ray::ClockActor")):
                    found.append(process)
        return found

    def _wire(self):
        self.folder.mkdir()
        (self.root / "own").mkdir()
        self.switch = Box()
        self.switch.run("ip link add bridge0 type bridge; ip link set bridge0 up")
        for number in range(3):
            self.nodes.append(node := Box())
            self.switch.run(
                f"ip link add port{number} type veth peer name eth0 netns {node.holder.pid};"
                f"ip link set port{number} master bridge0 up"
            )
            node.run(
                f"ip link set lo up; ip address add 10.77.0.{number + 1}/24 dev eth0;"
                f"ip link set eth0 up; mount -t tmpfs own {self.root}/own;"
                f"echo '{{}}' >{self.root}/own/ray_bootstrap_config.yaml"
            )
            if number:
                node.run(f"mount -t tmpfs elsewhere {self.folder}")
            node.confirm_isolation({"lo", "eth0"})
        self.switch.confirm_isolation({"bridge0", "port0", "port1", "port2"})


def whereabouts(folder):
    """Each actor's node and process id, as the run's log last gave them."""
    with suppress(OSError):
        for line in reversed((folder / "log.jsonl").read_text().split("\n")[:-1]):
            if (record := json.loads(line))["event"] == "placed":
                return record["actors"]
    return {}
