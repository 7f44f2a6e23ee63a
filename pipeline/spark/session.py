"""Reaching Spark, and its failures as messages."""

import atexit
import os
import re
import shutil
import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import pyspark
from py4j.protocol import Py4JJavaError
from pyspark.errors import PySparkException
from pyspark.sql import SparkSession

from pipeline.cores import usable_cores
from pipeline.errors import MachineError, RecmillError
from pipeline.files import PARTIAL
from pipeline.ports import LOOPBACK
from pipeline.project import ARTIFACTS
from pipeline.spark.settings import SparkSettings

_LOGGING = Path(__file__).with_name("log4j2.properties")
_OF_THE_PROCESS = {
    "spark.app.name": "recmill",
    "spark.driver.memory": "2g",
    "spark.driver.maxResultSize": "0",
    "spark.driver.defaultJavaOptions": f"-Dlog4j2.configurationFile={_LOGGING.as_uri()}",
    "spark.ui.enabled": "false",
    "spark.ui.showConsoleProgress": "false",
    "spark.cleaner.referenceTracking.cleanCheckpoints": "true",
}
_ON_THIS_MACHINE = {"spark.driver.host": LOOPBACK, "spark.driver.bindAddress": LOOPBACK}
_OF_QUERIES = {
    # Otherwise a bucket's rows would be sorted on their way to its file.
    "spark.sql.maxConcurrentOutputFileWriters": "64",
    "spark.sql.optimizer.plannedWrite.enabled": "false",
    # A bucket is one task, however few bytes it has.
    "spark.sql.adaptive.enabled": "false",
    "spark.sql.execution.arrow.maxRecordsPerBatch": "500000",
    "spark.sql.files.maxPartitionBytes": "32m",
    "spark.sql.shuffle.partitions": "16",
}
_CONNECT_RETRIES = 5
_TOLD = re.compile(r"pipeline\.\w+\.(Recmill|Machine|Settings)Error: (.+)")
_CAUSES = {
    r"OutOfMemoryError|MemoryError": "Spark ran out of memory; lower `spark.bucket_rows`, or raise "
    "spark.executor.memory (locally, spark.driver.memory) in `spark.config`",
    r"No module named '(\w+)'": "the executors' Python lacks {}; install recmill there, and name "
    "that Python in $PYSPARK_PYTHON",
    r'No FileSystem for scheme "?(\w+)': "Spark has no connector for {}://; add its jar, as with "
    "spark.jars.packages in `spark.config`",
    r"Class (\S+FileSystem) not found": "Spark lacks the connector {}; add its jar, as with "
    "spark.jars.packages in `spark.config`",
    r"Path does not exist: (.+?)\. SQLSTATE": "{} does not exist",
    r"PATH_ALREADY_EXISTS\] Path (.+?) already": "{} exists; give a folder that does not",
    r"File (file:.+?) does not exist": "the executors cannot read {}; on a cluster, "
    "`data.events` and `spark.storage` must be places that every machine shares",
    r"length of (.+?) is \d+, which exceeds": "{} is over 2 GB, and of a kind that cannot be cut "
    "into pieces; divide it into smaller files",
    r"Could not parse Master URL: (.+)": "`spark.master`: {} is no master's URL",
    r"All masters are unresponsive|stopped SparkContext|UNAVAILABLE|RETRIES_EXCEEDED": (
        "`spark.master` does not answer, or has ended the application"
    ),
    r"JAVA_GATEWAY_EXITED": "Spark did not start; it needs Java 17 or newer, on the PATH or at "
    "$JAVA_HOME, and a valid `spark.config`",
}


def connected(settings: SparkSettings) -> SparkSession:
    warnings.filterwarnings("ignore", "PySpark does not yet fully support pandas")
    master = os.environ.get("SPARK_REMOTE") or settings.master
    with explained():
        if master.startswith("sc://"):
            from pyspark.sql.connect.client.retries import DefaultPolicy

            spark = SparkSession.builder.remote(master).getOrCreate()
            # By default, a server that is down is tried for ten minutes.
            spark.client.set_retry_policies([DefaultPolicy(max_retries=_CONNECT_RETRIES)])
            config = _OF_QUERIES | settings.config
        else:
            config = _OF_QUERIES | _of_the_process(master, settings.storage) | settings.config
            spark = SparkSession.builder.master(master).config(map=dict(config)).getOrCreate()
        for name in filter(spark.conf.isModifiable, config):
            spark.conf.set(name, str(config[name]))
    return spark


@contextmanager
def explained() -> Iterator[None]:
    """What an executor raised comes back as text, deep in a trace."""
    try:
        yield
    except (PySparkException, Py4JJavaError) as error:
        if told := _TOLD.search(text := str(error)):
            raise (MachineError if told[1] == "Machine" else RecmillError)(told[2]) from None
        for pattern, cause in _CAUSES.items():
            if found := re.search(pattern, text):
                raise MachineError(cause.format(*found.groups())) from None
        raise


def literal(place: Path | str) -> str:
    """A path or URI that Hadoop will not take for a pattern."""
    text = f"file://{place.resolve()}" if isinstance(place, Path) else place
    return re.sub(r"[*?{}\[\]\\]", r"\\\g<0>", text)


def _of_the_process(master: str, storage: str | None) -> dict[str, str]:
    os.environ.setdefault("PYSPARK_PYTHON", sys.executable)
    # MLlib's ALS cuts its lineage there, which would overflow the stack after some 20 epochs.
    scratch = ARTIFACTS.resolve() / f"{PARTIAL}checkpoints-{os.getpid()}"
    atexit.register(shutil.rmtree, scratch, ignore_errors=True)
    checkpoints = f"{storage}/checkpoints" if storage else f"file://{scratch}"
    config = _OF_THE_PROCESS | {"spark.checkpoint.dir": checkpoints}
    if not master.startswith("local"):
        return config
    if not master.startswith("local-cluster"):  # Its tasks run in the driver.
        config["spark.driver.memory"] = f"{max(2, usable_cores() // 2)}g"
    os.environ.setdefault("SPARK_LOCAL_IP", LOOPBACK)
    # `local-cluster` starts its executors by these.
    os.environ.setdefault("SPARK_HOME", os.path.dirname(pyspark.__file__))
    os.environ.setdefault("SPARK_SCALA_VERSION", "2.13")
    return config | _ON_THIS_MACHINE
