"""comity's own Ray: private, guarded, and gone afterwards. Each test has a process of its own."""

import json
import os
import re
import shutil
import signal
import subprocess
import sys
from contextlib import suppress
from functools import partial

import psutil
import pytest
from shortcuts import background, command, needs, wait_for

import comity

pytestmark = pytest.mark.ray

ENDLESS = """
import pathlib, time, comity
class Ticker(comity.Agent):
    def on_start(self):
        pathlib.Path(__file__).with_name("began").touch()
        time.sleep({pause})
        self.after(1, self.on_start)
class Endless(comity.Model):
    def build(self):
        return comity.System({{"ticker": Ticker()}})
"""
PROGRAM = """
import os, subprocess, sys, ray, comity
with comity.local_ray():
    print(comity.run("contract-net", placement="packed", hosts=1).status, ray.is_initialized())
    knock = "import ray, sys; ray._raylet.GcsClient(address=sys.argv[1]).get_all_node_info()"
    address = ray.get_runtime_context().gcs_address
    for token in (os.environ["RAY_AUTH_TOKEN"], "wrong"):
        variables = {**os.environ, "RAY_AUTH_TOKEN": token}
        tried = subprocess.run([sys.executable, "-c", knock, address], env=variables,
                               capture_output=True, text=True)
        print("AuthenticationError" in tried.stderr)
print(ray.is_initialized(), "RAY_AUTH_TOKEN" in os.environ)
"""
PROBE = """
import os, threading, comity
class Probe(comity.Agent):
    heard = False
    def on_start(self):
        self.observe(then=self.hear)
    def hear(self, answers):
        self.heard = bool(answers.refused)
    def results(self):
        listening = any("_accept" in thread.name for thread in threading.enumerate())
        return {"niceness": os.nice(0), "heard": self.heard, "listening": listening}
class Probing(comity.Model):
    def build(self):
        return comity.System({"probe": Probe()}, steps=1)
"""


def probed(folder, **variables):
    (folder / "probe.py").write_text(PROBE)
    done = command("run", "probe.py", "--json", **variables)
    assert done.returncode == 0, done.stderr
    return json.loads(done.stdout)["metrics"]


def test_the_private_ray_keeps_to_loopback_and_needs_its_token(tmp_path):
    """Watched in a network namespace with no way out, where a request could only be attempted."""
    needs(os.geteuid() == 0 and all(map(shutil.which, ["strace", "ip"])), "root, strace and ip")
    isolated = ["unshare", "--net", "sh", "-c", 'ip link set lo up && exec "$@"', "sh"]
    watched = ["strace", "--seccomp-bpf", "-fqq", "-e", "trace=connect,bind", "-o", "calls"]
    variables = {k: v for k, v in os.environ.items() if not k.startswith("RAY_")}
    done = subprocess.run(
        [*isolated, *watched, sys.executable, "-c", PROGRAM],
        capture_output=True,
        text=True,
        env={**variables, "HOME": str(tmp_path)},
    )
    assert done.stdout.split("\n") == ["finished True", "False", "True", "False False", ""]
    calls = (tmp_path / "calls").read_text()
    addresses = set(re.findall(r'(?:inet_addr\(|AF_INET6, )"([^"]+)"', calls))
    assert "127.0.0.1" in addresses
    assert addresses <= {"127.0.0.1", "::1", "::ffff:127.0.0.1"}
    assert not (tmp_path / ".ray").exists()


@pytest.mark.parametrize(
    "change",
    [
        "del ray._private.ray_constants.ENABLE_RAY_CLUSTER",
        "import inspect; read = inspect.getsource;"
        "inspect.getsource = lambda code: read(code) + 'self.start_reporter()'",
        "ray._private.node.Node.start_head_processes = ray.is_initialized",
    ],
)
def test_a_ray_that_the_guard_does_not_fit_is_not_started(change):
    program = f"import ray, comity; {change}; ray.init = None; comity.local_ray().__enter__()"
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert "RunFailed: comity cannot keep Ray" in done.stderr


def test_a_later_ray_that_the_guard_fits_is_started():
    program = """if True:
        import ray, comity
        ray.__version__, ray.init = "3.0.0", lambda **options: print(options["address"])
        with comity.local_ray():
            pass
    """
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (0, "local\n"), done.stderr


def running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


def test_sigterm_while_ray_starts_is_an_interrupt_like_any_other():
    program = """if True:
        import os, ray, comity.cli.main
        connect = ray._private.worker.connect
        def connect_and_be_stopped(*arguments, **options):
            connect(*arguments, **options)
            os.kill(os.getpid(), 15)
        ray._private.worker.connect = connect_and_be_stopped
        comity.cli.main.main()
    """
    words = ["run", "contract-net", "--placement=packed", "--hosts=1", "--out=run"]
    done = subprocess.run([sys.executable, "-c", program, *words], capture_output=True, text=True)
    assert (done.returncode, comity.load("run").status) == (130, "interrupted")
    assert "SIGTERM received" not in done.stderr


def await_line(process, words):
    while words not in (line := process.stderr.readline()):
        assert line, f"it ended without saying {words!r}"


def rays_folder(processes):
    for process in processes:
        with suppress(psutil.Error):
            for word in process.cmdline():
                if word.startswith("--temp-dir="):
                    return word.partition("=")[2]
    return None


@pytest.mark.parametrize(
    ("moment", "number", "code"),
    [
        ("starting", signal.SIGKILL, -9),
        ("running", signal.SIGTERM, 130),
        ("running", signal.SIGKILL, -9),
        ("hung", signal.SIGINT, 130),
    ],
)
def test_nothing_is_left_running_after_ctrl_c_or_a_kill(moment, number, code, tmp_path):
    (tmp_path / "endless.py").write_text(ENDLESS.format(pause=3600 if moment == "hung" else 0.01))
    process = background("run", "endless.py", "--placement=packed", "--hosts=1", "--out=run")
    family = partial(psutil.Process(process.pid).children, recursive=True)
    folder = wait_for(lambda: rays_folder(family()))
    # A terminal sends Ctrl-C to the whole group, as `timeout` does SIGTERM.
    send = partial(os.kill if number == signal.SIGKILL else os.killpg, process.pid, number)
    if moment != "starting":
        wait_for((tmp_path / "began").exists)
    if moment == "hung":
        send()
        await_line(process, "again stops at once")
    started = family()
    send()
    errors = process.communicate(timeout=120)[1]
    wait_for(lambda: not any(map(running, started)))
    assert process.returncode == code
    assert comity.load("run").status == ("interrupted" if code == 130 else "running")
    assert not os.path.exists(folder)
    assert (tmp_path / "run/checkpoints").exists() or number != signal.SIGTERM
    assert code != 130 or "Traceback" not in errors


def test_the_private_rays_actors_have_the_callers_priority_and_a_direct_link(tmp_path):
    assert probed(tmp_path) == {"niceness": os.nice(0), "heard": True, "listening": True}


def test_under_tls_mail_goes_by_rays_calls_and_no_host_listens(tmp_path):
    needs(shutil.which("openssl"), "openssl")
    request = "openssl req -x509 -newkey rsa:2048 -nodes -keyout key -out cert -subj /CN=ray"
    names = "subjectAltName=IP:127.0.0.1,DNS:localhost"
    subprocess.run([*request.split(), "-addext", names], check=True, capture_output=True)
    files = {"SERVER_KEY": "key", "SERVER_CERT": "cert", "CA_CERT": "cert"}
    tls = {f"RAY_TLS_{part}": str(tmp_path / file) for part, file in files.items()}
    probe = probed(tmp_path, RAY_USE_TLS="1", **tls)
    assert (probe["heard"], probe["listening"]) == (True, False)
