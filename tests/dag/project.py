"""A real project in a scratch folder, driven through the commands that users type."""

import json
import os
import re
import shutil
import signal
import subprocess
import time
from contextlib import contextmanager, suppress

import httpx
import psutil
import pytest
from mlflow import MlflowClient
from ruamel.yaml import YAML

import pipeline
from benchmarks.scratch import ROOT, environment, free_port, new_project
from tests.logs import shop_log

PARAMS = {
    "name": "shop",
    "task": "rank",
    "data": {
        "events": "data/log.csv",
        "columns": {"user": "user", "item": "item", "time": "time"},
        "items": {"path": "data/items.csv", "id": "item", "title": "title"},
        "ties": "basket",
    },
    "validation": {},
    "split": {"kind": "leave-one-out"},
    "training": {"threads": 1, "device": "cpu"},
    "evaluation": {"k": [3], "negatives": 20, "seed": 0},
    "tune": {},
    "variants": {
        "ease": {"model": "ease", "trials": 3},
        "fm": {"model": "fm", "settings": {"epochs": 2, "batches_per_epoch": 2, "factors": 4}},
    },
    "blend": {},
    "gate": {"metric": "ndcg_at_10"},
}


class Project:
    def __init__(self, folder):
        self.folder = folder
        self.env = environment()

    @classmethod
    def create(cls, folder):
        project = cls(new_project(folder))
        (folder / "data").mkdir()
        # Its own copy of the code, as in a clone, so that tests can edit it. That takes along the
        # compiled kernels.
        for model in ("ease", "item-knn"):
            pipeline.fit(shop_log(users=6), model)
        shutil.copytree(ROOT / "pipeline", folder / "pipeline")
        YAML().dump(PARAMS, folder / "params.yaml")
        log = shop_log()
        log.to_csv(folder / "data/log.csv", index=False)
        titles = log[["item"]].drop_duplicates().assign(title=lambda t: "[b]Title " + t["item"])
        titles.to_csv(folder / "data/items.csv", index=False)
        return project

    @classmethod
    def init(cls, folder, *options, env=None, command="recmill"):
        """Made by `recmill init`, with quick variants."""
        project = cls(folder.parent)
        project.env |= env or {}
        quick = ["--set=variants={item-knn: {model: item-knn}}", "--set=training.threads=1"]
        project.said = project.run(command, "init", folder.name, *quick, *map(str, options))
        project.folder = folder
        return project

    def __truediv__(self, name):
        return self.folder / name

    def json(self, name):
        return json.loads((self / name).read_text())

    def set(self, key, value):
        document = section = YAML().load(self / "params.yaml")
        *parents, last = key.split(".")
        for name in parents:
            section = section[name]
        section[last] = value
        YAML().dump(document, self / "params.yaml")

    def append(self, name, text):
        with (self / name).open("a") as file:
            file.write(text)

    @contextmanager
    def started(self, *command):
        """On leaving, whatever is left of the command and its children gets `kill -9`."""
        with subprocess.Popen(
            command,
            cwd=self.folder,
            env=self.env,
            text=True,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            start_new_session=True,
        ) as process:
            try:
                yield process
            finally:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)

    def run(self, *command, fails=False):
        with self.started(*command) as process:
            output = process.communicate(timeout=600)[0]
        assert bool(process.returncode) == fails, output
        return output

    def repro(self):
        """The stages whose command `dvc repro` ran, other than the two that only look."""
        ran = re.findall(r"Running stage '(.+)'", self.run("dvc", "repro"))
        return set(ran) - {"code", "check"}

    @contextmanager
    def serving(self, command, ready_path):
        port, command = free_port(), ["recmill", command] if isinstance(command, str) else command
        with (
            self.started(*command, "--port", str(port)) as server,
            httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False) as client,
        ):

            def ready():
                with suppress(httpx.TransportError):
                    return client.get(ready_path).is_success

            wait_until(ready, server)
            try:
                yield client
            finally:
                # BentoML's worker is in another process group, so only its parent can stop it.
                server.terminate()
                server.communicate(timeout=60)

    def outputs(self):
        files = [*(self / "artifacts").rglob("*"), *(self / "reports").rglob("*")]
        # The report shows how long training took.
        files = [path for path in files if path.is_file() and path.name != "report.html"]
        return {str(path.relative_to(self.folder)): path.read_bytes() for path in files}

    @property
    def tracking_uri(self):
        return f"sqlite:///{self / '.recmill/mlflow/mlflow.db'}"

    @property
    def mlflow(self):
        return MlflowClient(self.tracking_uri, self.tracking_uri)

    def champion(self):
        return int(self.mlflow.get_model_version_by_alias("shop", "champion").version)

    def versions(self):
        return len(self.mlflow.search_model_versions("name = 'shop'"))

    def runs(self):
        experiment = self.mlflow.get_experiment_by_name("shop").experiment_id
        return self.mlflow.search_runs([experiment])


def wait_until(condition, process):
    deadline = time.monotonic() + 200
    while not condition():
        assert process.poll() is None, process.stdout.read()
        assert time.monotonic() < deadline
        time.sleep(0.01)


def at_work(run, stage):
    with suppress(psutil.Error):
        commands = [child.cmdline() for child in psutil.Process(run.pid).children(recursive=True)]
        return any(command[2:] == ["pipeline.stages", *stage.split()] for command in commands)


def listed(answer):
    """As the service gives it, whose scores may come from a batch."""
    return [item.as_json() | {"score": pytest.approx(item.score, rel=1e-3)} for item in answer]
