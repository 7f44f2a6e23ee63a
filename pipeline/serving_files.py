"""Where the service finds what it needs: the same in a project and in a Bento's source folder."""

from pathlib import Path

SERVICE = "pipeline.serving.service"
CHAMPION = Path("artifacts/champion")
BLOCKED = Path("blocked.txt")
# The project's withheld ids, in a Bento, an MLflow model or a host that follows a registry.
RULES_SNAPSHOT = Path("artifacts/rules.json")

API_KEY = "RECMILL_API_KEY"
# The `serving` section of `params.yaml`, as JSON.
RULES = "RECMILL_SERVING"


def ensure_block_list(folder: Path = Path()) -> None:
    """DVC needs the file to be there, and warns if it is empty."""
    if not (path := folder / BLOCKED).exists():
        path.write_text(
            "# Items never to show: an id on each line. A running service follows this file.\n"
        )
