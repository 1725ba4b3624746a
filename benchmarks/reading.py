"""Reading logs: bags against a plain loop over rosbags, CSV against the bare table reader.

Run `python -m benchmarks.reading`. Add `--memory` for the peak memory of an hour at 1 kHz and of
a 5 GB bag of images, which needs 6 GB of temporary space.
"""

import argparse
import logging
import subprocess
import sys
from collections.abc import Iterable, Iterator
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import polars as pl
from rosbags import rosbag1, rosbag2
from rosbags.highlevel import AnyReader
from rosbags.typesys import Stores, get_typestore

from benchmarks.recordings import DATA, LAYOUTS
from benchmarks.timing import race
from motorium.logs.log import Log
from motorium.logs.read import read_log
from motorium.logs.write import write_log

JOINT_STATE = "sensor_msgs/msg/JointState"
IMAGE = "sensor_msgs/msg/Image"
EPOCH = 1_700_000_000 * 10**9

# Topic, type, time of arrival [ns] and bytes.
Message = tuple[str, str, int, bytes]


def waves(n_rows: int, n_joints: int = 7, rate: float = 1000.0) -> Log:
    """Return a log of sine waves."""
    time = np.arange(n_rows) / rate
    pace = np.linspace(0.9, 2.3, n_joints)
    q = np.sin(time[:, None] * pace + pace)
    dq = pace * np.cos(time[:, None] * pace + pace)
    names = tuple(f"joint_{letter}" for letter in "abcdefghijkl"[:n_joints])
    return Log(time, q, dq, tau=20 * q + 3 * dq, joint_names=names)


def joint_states(
    log: Log, *, ros1: bool, topic: str = "/joint_states", origin: int = EPOCH, **cdr: bool
) -> Iterator[Message]:
    """Yield a log's rows as rosbags serialises them, stamped from `origin` [ns]."""
    store = get_typestore(Stores.ROS1_NOETIC if ros1 else Stores.LATEST)
    types, serialize = store.types, store.serialize_ros1 if ros1 else store.serialize_cdr
    for row, time in enumerate(log.time):
        offset = round(time * 1e9)
        stamp = types["builtin_interfaces/msg/Time"](*divmod(origin and origin + offset, 10**9))
        header = types["std_msgs/msg/Header"](*[row] * ros1, stamp, "")
        signals = (np.zeros(0) if x is None else x[row] for x in (log.q, log.dq, log.tau))
        message = types[JOINT_STATE](header, list(log.joint_names), *signals)
        yield topic, JOINT_STATE, EPOCH + offset, bytes(serialize(message, JOINT_STATE, **cdr))


def write_bag(path: Path, messages: Iterable[Message], compression: str | None = None) -> Path:
    """Write a ROS 1 file, or a ROS 2 folder whose name ends in the storage: db3 or mcap."""
    if ros1 := path.suffix == ".bag":
        writer = rosbag1.Writer(path)
        if compression:
            writer.set_compression(writer.CompressionFormat[compression])
    else:
        plugin = rosbag2.StoragePlugin["MCAP" if path.name.endswith("mcap") else "SQLITE3"]
        writer = rosbag2.Writer(path, version=9, storage_plugin=plugin)
        if compression:
            writer.set_compression(
                rosbag2.CompressionMode[compression], rosbag2.CompressionFormat.ZSTD
            )
    store, connections = get_typestore(Stores.ROS1_NOETIC if ros1 else Stores.LATEST), {}
    with writer:
        for topic, kind, arrival, data in messages:
            if topic not in connections:
                connections[topic] = writer.add_connection(topic, kind, typestore=store)
            writer.write(connections[topic], arrival, data)
    return path


def plain_loop(path: Path) -> list[np.ndarray]:
    """Read a bag as the documentation of rosbags shows."""
    time, q, dq, tau = [], [], [], []
    with AnyReader([path], default_typestore=get_typestore(Stores.LATEST)) as reader:
        wanted = [c for c in reader.connections if c.msgtype == JOINT_STATE]
        for connection, _, data in reader.messages(wanted):
            message = reader.deserialize(data, connection.msgtype)
            time.append(message.header.stamp.sec + 1e-9 * message.header.stamp.nanosec)
            q.append(message.position)
            dq.append(message.velocity)
            tau.append(message.effort)
    return [np.array(signal) for signal in (time, q, dq, tau)]


def time_bags(folder: Path) -> None:
    log = waves(60_000)
    bags = [
        write_bag(folder / name, joint_states(log, ros1=name.endswith(".bag")))
        for name in ("minute.bag", "minute_db3", "minute_mcap")
    ]
    bags += sorted(DATA.glob("ros2_bags/*.db3")) + sorted(DATA.glob("kuka_lwr_demos/*/*.bag"))[:1]
    print("Bags, ours with all checks (target: 2x faster)")
    for path in bags:
        assert np.array_equal(read_log(path).tau, plain_loop(path)[3])
        times = race({"ours": partial(read_log, path), "loop": partial(plain_loop, path)}, 5)
        ours, loop = 1e3 * times["ours"], 1e3 * times["loop"]
        print(f"  {path.name:32} {ours:7.1f} ms, loop {loop:7.1f} ms: {loop / ours:.1f}x faster")


def time_tables(folder: Path) -> None:
    cases = []
    for n_rows in (60_000, 600_000):
        write_log(waves(n_rows), folder / f"{n_rows}_rows.csv")
        cases.append((folder / f"{n_rows}_rows.csv", None))
    cases += [(path, LAYOUTS / "ur10e.toml") for path in DATA.glob("ur10e*/*50sec_12harm.csv")]
    print("CSV, ours with all checks (target: within 1.5x)")
    for path, layout in cases:
        times = race(
            {
                "ours": partial(read_log, path, layout=layout),
                "bare": lambda p=path, bare=layout: pl.read_csv(p, has_header=not bare).to_numpy(),
            }
        )
        ours, bare = 1e3 * times["ours"], 1e3 * times["bare"]
        print(
            f"  {path.name:32} {ours:7.1f} ms, Polars {bare:5.1f} ms: {ours / bare:.2f}x the time"
        )


def with_images(messages: Iterable[Message], every: int) -> Iterator[Message]:
    """Yield the messages with 2.5 MB of image after every few."""
    image = bytes(2_500_000)
    for index, message in enumerate(messages):
        yield message
        if index % every == 0:
            yield "/camera", IMAGE, message[2], image


def report_memory(path: Path) -> None:
    """Print the peak memory of a fresh process that reads `path` (Linux only)."""
    script = (
        "import sys; from motorium.logs.read import read_log; read_log(sys.argv[1]); "
        "print(open('/proc/self/status').read().split('VmHWM:')[1].split()[0])"
    )
    peak = int(subprocess.check_output([sys.executable, "-c", script, path])) / 1024
    size = sum(file.stat().st_size for file in [path, *path.glob("*")]) / 1e9
    print(f"  {path.name:32} {size:.1f} GB on disk, peak {peak:.0f} MB")


def measure_memory() -> None:
    print("Memory")
    with TemporaryDirectory() as folder:
        write_log(waves(3_600_000), path := Path(folder, "hour.csv"))
        report_memory(path)
        pl.scan_csv(path).sink_parquet(path := Path(folder, "hour.parquet"))
        report_memory(path)
    for name in ("images.bag", "images_db3", "images_mcap"):
        with TemporaryDirectory() as folder:
            states = joint_states(waves(60_000), ros1=name.endswith(".bag"))
            report_memory(write_bag(Path(folder, name), with_images(states, every=30)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--memory", action="store_true")
    logging.disable()
    if parser.parse_args().memory:
        measure_memory()
        return
    with TemporaryDirectory() as folder:
        time_bags(Path(folder))
        time_tables(Path(folder))


if __name__ == "__main__":
    main()
