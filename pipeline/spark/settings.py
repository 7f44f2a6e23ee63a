"""The `spark` section of `params.yaml`."""

from typing import Literal

from pydantic import Field, field_validator

from pipeline.data.settings import is_uri
from pipeline.strict import Strict

Engine = Literal["pandas", "spark"]


class SparkSettings(Strict):
    master: str = "local[*]"
    config: dict[str, str | bool | int | float] = Field(default_factory=dict)
    storage: str | None = None
    bucket_rows: int = Field(500_000, ge=1)
    stored_events: int = Field(50_000_000, ge=0)
    one_machine_events: int = Field(25_000_000, ge=0)

    @field_validator("master")
    @classmethod
    def _is_a_master(cls, master: str) -> str:
        if not master.startswith(("local", "spark://", "yarn", "k8s://", "sc://")):
            raise ValueError("give local[*], yarn, or a URL of spark://, k8s:// or sc://")
        if "token=" in master.lower():
            raise ValueError("a token is a secret; put this address in $SPARK_REMOTE instead")
        return master

    @field_validator("storage")
    @classmethod
    def _is_a_uri(cls, storage: str | None) -> str | None:
        if storage is not None and not is_uri(storage):
            raise ValueError("give a URI, such as hdfs://namenode/recmill or file:///mnt/recmill")
        return storage and storage.rstrip("/")
