"""A real Ray cluster on one machine, cut off from everything else. Needs Linux and root.

The bridge has a network namespace of its own, with no route and no link to the host. Each node
has another, and its own mounts: workers see neither the driver's folder nor each other's files.
Nothing starts unless that isolation is confirmed, and only processes inside it are ever killed.
"""

import json
import os
import secrets
import shlex
import shutil
import subprocess
import sys
import tempfile
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

import psutil
from shortcuts import COMMAND, ROOT, wait_for

HEAD = "10.77.0.1:6379"
LONE_HEAD = "127.0.0.1:6379"
#: The id that Ray's fake provider expects of its head.
_FAKE_HEAD = "fffffffffffffffffffffffffffffffffffffffffffffffffff00000"
#: Ray's logical resources on each node, besides its one CPU.
EXTRAS = [[], ["--num-gpus=1"], ['--resources={"licence":2}']]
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

    address = HEAD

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
            "RAY_worker_niceness": "0",  # or a busy machine would starve the actors
            # A silent node is given up after about 15 s, and not a minute.
            "RAY_health_check_period_ms": "1000",
            "RAY_health_check_timeout_ms": "4000",
            "RAY_health_check_failure_threshold": "3",
        }

    def __enter__(self):
        try:
            self.folder.mkdir()
            (self.root / "own").mkdir()
            self._wire()
            self._start_all()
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

    def start(self, *numbers, **variables):
        """Start Ray on these nodes with the script that deployments use, and wait for all three."""
        for number in numbers:
            options = [f"--node-ip-address=10.77.0.{number + 1}", "--num-cpus=1"]
            options += ["--object-store-memory=100000000", *EXTRAS[number]]
            words, given = ["worker", HEAD, *options], variables
            if number == 0:
                words = ["head", *options, f"--include-dashboard={self.jobs}"]
            elif number == 2:
                prepared = shlex.join(["ray", "start", "--block", "--address", HEAD, *options])
                words, given = ["kuberay"], {"KUBERAY_GEN_RAY_START_CMD": prepared, **variables}
            self._launch([ROOT / "deploy/start-ray.sh", *words], number, **given)
            if number == 0:
                self.await_nodes(1)
        self.await_nodes(3)

    def await_nodes(self, count):
        program = [sys.executable, "-c", COUNT_NODES, self.address, str(count)]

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

    def traffic(self):
        """The bytes that each node's interface has received and sent so far."""
        links = [json.loads(node.run("ip -json -stats link show eth0"))[0] for node in self.nodes]
        return [[link["stats64"][way]["bytes"] for way in ("rx", "tx")] for link in links]

    def popen(self, words, node=0, stdout=subprocess.PIPE, stderr=subprocess.PIPE, **variables):
        variables = {**self.variables, **variables}
        return subprocess.Popen(
            [*self.nodes[node].enter, "env", f"--chdir={self.folder}", *map(str, words)],
            env={name: value for name, value in variables.items() if value is not None},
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

    def _start_all(self):
        self.start(0, 1, 2)

    def _launch(self, words, number, **variables):
        with (self.root / f"node-{number}.log").open("a") as log:
            self.starters.append(self.popen(words, number, stdout=log, stderr=log, **variables))

    def _add_node(self):
        self.nodes.append(node := Box())
        node.run(
            f"ip link set lo up; mount -t tmpfs own {self.root}/own;"
            f"echo '{{}}' >{self.root}/own/ray_bootstrap_config.yaml"
        )
        return node

    def _wire(self):
        self.switch = Box()
        self.switch.run("ip link add bridge0 type bridge; ip link set bridge0 up")
        for number in range(3):
            node = self._add_node()
            self.switch.run(
                f"ip link add port{number} type veth peer name eth0 netns {node.holder.pid};"
                f"ip link set port{number} master bridge0 up"
            )
            node.run(f"ip address add 10.77.0.{number + 1}/24 dev eth0; ip link set eth0 up")
            if number:
                node.run(f"mount -t tmpfs elsewhere {self.folder}")
            node.confirm_isolation({"lo", "eth0"})
        self.switch.confirm_isolation({"bridge0", "port0", "port1", "port2"})


class LoneHead(Cluster):
    """A head with no CPUs, in a namespace that has only loopback.

    Given `kinds` of node, each with its resources and its greatest number, it has Ray's own
    autoscaler, whose fake provider starts each node as processes in the same namespace.
    """

    address = LONE_HEAD

    def __init__(self, kinds=None, **variables):
        super().__init__()
        self.kinds = kinds
        self.variables |= {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0", **variables}

    def _wire(self):
        self._add_node().confirm_isolation({"lo"})

    def _start_all(self):
        words = "ray start --head --block --port=6379 --include-dashboard=false --num-cpus=0"
        words = [*words.split(), "--node-ip-address=127.0.0.1", "--object-store-memory=100000000"]
        variables = {}
        if self.kinds:
            words.append(f"--autoscaling-config={self._configure()}")
            variables = {"RAY_FAKE_CLUSTER": "1", "AUTOSCALER_UPDATE_INTERVAL_S": "1"}
            variables["RAY_OVERRIDE_NODE_ID_FOR_TESTING"] = _FAKE_HEAD
            if self.variables["RAY_enable_autoscaler_v2"] == "1":
                variables["RAY_CLOUD_INSTANCE_ID"] = _FAKE_HEAD
        self._launch(words, 0, **variables)
        self.await_nodes(1)

    def _configure(self):
        # Ray's wheel lacks the provider's defaults, so this namespace sees a copy that has some.
        provider = Path(find_spec("ray").origin).parent / "autoscaler/_private/fake_multi_node"
        copy = shutil.copytree(provider, self.root / "provider")
        self.nodes[0].run(f"mount --bind {copy} {provider}")
        head = {"resources": {"CPU": 0}, "node_config": {}, "max_workers": 0}
        types = {"ray.head.default": head}
        for name, (resources, most) in self.kinds.items():
            resources = {**resources, "object_store_memory": 100_000_000}
            types[name] = {**head, "resources": resources, "max_workers": most}
        flags = (
            "use_node_id_as_ip disable_node_updaters disable_launch_config_check launch_multiple"
        )
        lists = (
            "cluster_synced_files rsync_exclude rsync_filter initialization_commands "
            "setup_commands head_setup_commands worker_setup_commands head_start_ray_commands "
            "worker_start_ray_commands"
        )
        config = {
            "cluster_name": "fake_multinode",
            "provider": {"type": "fake_multinode", "head_node_id": _FAKE_HEAD}
            | dict.fromkeys(flags.split(), True),
            "available_node_types": types,
            "head_node_type": "ray.head.default",
            "max_workers": sum(most for _, most in self.kinds.values()),
            "upscaling_speed": 1.0,
            "idle_timeout_minutes": 20,
            "auth": {},
            "file_mounts": {},
            "file_mounts_sync_continuously": False,
            **{name: [] for name in lists.split()},
        }
        (copy / "example.yaml").write_text(json.dumps(config))
        return copy / "example.yaml"


def whereabouts(folder):
    """Each actor's node and process id, as the run's log last gave them."""
    with suppress(OSError):
        for line in reversed((folder / "log.jsonl").read_text().split("\n")[:-1]):
            if (record := json.loads(line))["event"] == "placed":
                return record["actors"]
    return {}
