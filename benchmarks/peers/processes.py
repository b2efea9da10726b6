"""Installing, timing and stopping programs. Memory is read as Linux reports it."""

import os
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import time
from functools import cache
from pathlib import Path
from typing import NamedTuple

from benchmarks.peers.client import Client, Failed


class Figure(NamedTuple):
    value: float
    capped: bool = False
    """The time ran out, so the true value is at least this."""


class Finished(NamedTuple):
    seconds: Figure
    peak_megabytes: Figure
    output: str
    cpu_seconds: float


def install(venv: Path, package: str, version: str) -> None:
    if any(venv.glob(f"lib/*/site-packages/{package.replace('-', '_')}-{version}.dist-info")):
        return
    _install(venv, f"{package}=={version}")


@cache
def install_checkout(venv: Path, checkout: Path, extras: str = "") -> Path:
    """Afresh for each run, and without the test extra, whose packages the server would load. Gives its programs."""
    _install(venv, f"{checkout}{extras}", "--constraint", str(checkout / "requirements.txt"))
    return venv / "bin"


def _install(venv: Path, *wanted: str) -> None:
    print(f"Installing {wanted[0]} into {venv}", file=sys.stderr)
    subprocess.run([sys.executable, "-m", "venv", "--clear", venv], check=True)
    python = venv / "bin" / "python"
    if uv := shutil.which("uv") or shutil.which("uv", path=Path(sys.executable).parent):
        command = [uv, "pip", "install", "--python", python, "--compile-bytecode", "--refresh-package", "adjudica"]
    else:
        command = [python, "-m", "pip", "install"]
    subprocess.run([*command, "--quiet", *wanted], check=True)


def run_process(command: list[str], environment: dict[str, str], folder: Path, cap: float) -> Finished:
    with tempfile.TemporaryFile("w+") as output:
        start = time.perf_counter()
        process = subprocess.Popen(command, env=environment, cwd=folder, stdout=output, stderr=output)
        timer = threading.Timer(cap, process.kill)
        timer.daemon = True
        timer.start()
        try:
            _, status, usage = os.wait4(process.pid, 0)
        except KeyboardInterrupt:
            process.kill()
            raise
        seconds = time.perf_counter() - start
        timer.cancel()
        process.returncode = os.waitstatus_to_exitcode(status)
        output.seek(0)
        printed = output.read()
    capped = seconds >= cap
    if process.returncode and not capped:
        raise RuntimeError(f"{' '.join(command)} failed: {printed[-1500:]}")
    peak = Figure(usage.ru_maxrss * 1024 / 1e6, capped)
    return Finished(Figure(seconds, capped), peak, printed, usage.ru_utime + usage.ru_stime)


class Server:
    """A server on a free loopback port, which is added to its command."""

    def __init__(self, command: list[str], environment: dict[str, str], folder: Path) -> None:
        with socket.create_server(("127.0.0.1", 0)) as probe:
            self.port: int = probe.getsockname()[1]
        self.log = folder / "server.log"
        with self.log.open("a") as log:
            self.started = time.perf_counter()
            self.process = subprocess.Popen(
                [*command, "--port", str(self.port)],
                env=environment,
                cwd=folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
            )

    def wait_until_up(self, path: str, cap: float) -> Figure:
        while (seconds := time.perf_counter() - self.started) < cap:
            if self.process.poll() is not None:
                raise RuntimeError(f"The server stopped: {self.log.read_text()[-1500:]}")
            try:
                with Client(self.port, cap - seconds) as client:
                    client.send("GET", path)
                return Figure(time.perf_counter() - self.started)
            except (Failed, TimeoutError):
                time.sleep(0.02)
        return Figure(seconds, capped=True)

    def measure_megabytes(self) -> Figure:
        return Figure(_count_resident_bytes(self.process.pid) / 1e6)

    def stop(self) -> None:
        self.process.terminate()
        try:
            self.process.wait(5)
        except subprocess.TimeoutExpired:
            self.process.kill()
            self.process.wait()


def _count_resident_bytes(pid: int) -> int:
    """Of a process and all that it started."""
    total = int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE")
    for stat in Path("/proc").glob("[0-9]*/stat"):
        try:
            if int(stat.read_text().rpartition(")")[2].split()[1]) == pid:
                total += _count_resident_bytes(int(stat.parent.name))
        except OSError:  # it has just ended
            continue
    return total
