"""The service with an API key, behind a real nginx on loopback."""

import shutil

import httpx
import pytest

from benchmarks.scratch import free_port
from tests.dag.project import Project
from tests.services.servers import listening
from tests.shop import shop

API_KEY = "secret"
NGINX_CONFIG = """
# As root it would look up the group `nobody`, which Debian lacks. Other users ignore this.
user root root;
daemon off;
master_process off;
pid nginx.pid;
events {{}}
http {{
    access_log off;
    client_body_temp_path .;
    proxy_temp_path .;
    fastcgi_temp_path .;
    scgi_temp_path .;
    uwsgi_temp_path .;
    server {{
        listen 127.0.0.1:{port};
        location / {{ proxy_pass http://127.0.0.1:{upstream_port}; }}
    }}
}}
"""


@pytest.fixture(scope="module")
def service_client(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("project"))
    (project / "params.yaml").write_text("name: shop\n")
    shop().save(project / "artifacts/champion")
    project.env["RECMILL_API_KEY"] = API_KEY
    with project.serving("serve", "/readyz") as client:
        yield client


@pytest.fixture(scope="module")
def proxy_client(service_client, tmp_path_factory):
    assert shutil.which("nginx"), "install nginx, such as conda-forge's package"
    directory = tmp_path_factory.mktemp("nginx")
    port = free_port()
    config_path = directory / "nginx.conf"
    config_path.write_text(
        NGINX_CONFIG.format(port=port, upstream_port=service_client.base_url.port)
    )
    with (
        listening(directory, port, "nginx", "-p", directory, "-c", config_path, "-e", "stderr"),
        httpx.Client(base_url=f"http://127.0.0.1:{port}", trust_env=False) as client,
    ):
        yield client


def test_proxy_request_without_the_key_is_rejected(proxy_client):
    assert proxy_client.post("/history", json={"user": "u1"}).status_code == 401
    for path in ("/", "/model", "/metrics", "/docs.json", "/readyz/../model"):
        assert proxy_client.get(path).status_code == 401


def test_proxy_request_with_the_key_is_served(proxy_client):
    headers = {"authorization": f"Bearer {API_KEY}"}
    response = proxy_client.post("/history", json={"user": "u1"}, headers=headers)
    assert response.json()["items"] == [entry._asdict() for entry in shop().history("u1")]


def test_loopback_request_without_the_key_is_rejected(service_client):
    assert service_client.post("/history", json={"user": "u1"}).status_code == 401


@pytest.mark.parametrize("path", ["/livez", "/readyz"])
def test_health_check_needs_no_key_on_loopback_only(service_client, path):
    assert service_client.get(path).status_code == 200
    assert service_client.get(path, headers={"host": "shop.example"}).status_code == 401
