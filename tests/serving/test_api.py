import json

import pytest
from prometheus_client.parser import text_string_to_metric_families
from pydantic import ValidationError

from pipeline.serving import schema
from pipeline.serving.admission import LARGEST_BODY
from tests.shop import shop

JSON = {"content-type": "application/json"}
RULES = {"k": 3, "where": {"price": {"min": 3}}, "exclude": ["i5"], "diversity": 0.2}


def test_each_route_answers_as_python_does(connect):
    client, model, asked = connect(), shop(), {"history": ["i4"], "explain": True, **RULES}
    for path, body, answer in [
        ("recommend", asked, model.recommend(**asked)),
        ("recommend", {"genres": ["toys"], "k": None}, model.recommend(genres=["toys"])),
        ("recommend", {"k": 500}, model.recommend(k=500)),
        ("similar", {"item": "i4", **RULES}, model.similar("i4", **RULES)),
        (
            "rank",
            {"candidates": ["i9", 7], "history": ["i4"]},
            model.rank(["i9", 7], history=["i4"]),
        ),
    ]:
        assert client.post(path, json=body).json() == answer.as_json() | {"model": model.label}
    batch = client.post("recommend/batch", json={"requests": [asked, {"user": 7}]}).json()
    assert batch["answers"] == [model.recommend(**asked).as_json(), model.recommend(7).as_json()]
    assert client.post("search", json={"text": "amelie"}).json()["items"][0]["id"] == "i20"
    assert client.post("history", json={"user": "u1", "k": 1}).json()["items"] == [
        model.history("u1")[0]._asdict()
    ]
    about = client.get("model").json()
    assert (about["kind"], about["items"], about["attributes"]["price"]) == ("ease", 120, None)
    assert "Toys" in about["attributes"]["genre"]


@pytest.mark.parametrize(
    ("path", "body", "named"),
    [
        ("recommend", {"k": schema.LARGEST_K + 1}, "k: "),
        ("recommend", {"k": "3"}, "k: "),
        ("recommend", {"users": 1}, "users: "),
        ("recommend", {"user": "\ud800"}, "user"),
        ("recommend", {"\ud800": 1}, "body: a field name is not valid Unicode"),
        ("recommend", {"diversity": float("nan")}, "diversity: "),
        ("recommend", {"history": ["i1"] * (schema.LONGEST_HISTORY + 1)}, "history: "),
        ("recommend", {"where": {"colour": "red"}}, "`where`: unknown attribute 'colour'"),
        ("recommend", {"context": {"hour": 8}}, "context field 'hour'"),
        ("recommend", [], "body: "),
        ("recommend/batch", {"requests": [{}] * (schema.MOST_REQUESTS + 1)}, "requests: "),
        ("recommend/batch", {"requests": [{}, {"k": 0}]}, "requests.1.k: "),
        ("recommend/batch", {"requests": [{"k": 1000}] * 21}, "add up to over 20,000"),
        ("recommend", {"where": {"price": {"min": "3"}}}, "where.price.min: "),
        ("similar", {}, "item: "),
        ("predict", {"pairs": []}, "predicts no ratings"),
    ],
)
def test_bad_input_gets_a_400_that_names_the_field(connect, path, body, named):
    refusal = connect().post(path, content=json.dumps(body), headers=JSON)
    assert refusal.status_code == 400
    assert named in refusal.json()["error"]
    assert len(refusal.text) < 500


@pytest.mark.parametrize("content", [b"{", b"\xff", b"[" * 100_000, b'{"k": ' + b"9" * 5000 + b"}"])
def test_a_body_that_cannot_be_read_gets_a_400(connect, content):
    refusal = connect().post("recommend", content=content, headers=JSON)
    assert (refusal.status_code, "body" in refusal.json()["error"]) == (400, True)


@pytest.mark.parametrize(
    "body",
    [
        {"requests": [{"exclude": [[]] * 1000}] * 200},
        {"requests": [{"where": dict.fromkeys(map(str, range(9999)))}]},
        dict.fromkeys(map(str, range(9999))),
    ],
)
def test_a_body_full_of_faults_is_refused_at_the_first_few(body):
    with pytest.raises(ValidationError) as refusal:
        schema.Batch.model_validate(body)
    assert refusal.value.error_count() < 60


def test_a_large_body_is_refused_whether_or_not_it_says_so(connect):
    padded = b"{}" + b" " * LARGEST_BODY
    for content in (padded, iter([padded])):
        assert connect().post("recommend", content=content, headers=JSON).status_code == 413
    assert connect().post("recommend", content=iter([b"{", b"}"]), headers=JSON).status_code == 200


@pytest.mark.parametrize(
    ("peer", "key", "headers", "status"),
    [
        ("::1", "", {}, 200),
        ("::ffff:127.0.0.1", "", {}, 200),
        ("127.0.0.1", "secret", {}, 401),
        ("::1", "secret", {}, 401),
        ("127.0.0.1", "secret", {"x-api-key": "secret"}, 200),
        ("192.0.2.1", "", {}, 401),
        ("192.0.2.1", "", {"authorization": "Bearer "}, 401),
        ("192.0.2.1", "secret", {"authorization": "Bearer secre"}, 401),
        ("192.0.2.1", "secret", {"authorization": "Basic ="}, 401),
        ("192.0.2.1", "secret", {"authorization": "Bearer secret"}, 200),
        ("192.0.2.1", "secret", {"authorization": "Basic OnNlY3JldA=="}, 200),
        ("192.0.2.1", "secret", {"x-api-key": "secret"}, 200),
        ("127.0.0.1", "", {"x-forwarded-for": "127.0.0.1"}, 401),
        ("127.0.0.1", "", {"cf-connecting-ip": "192.0.2.1"}, 401),
        ("127.0.0.1", "", {"host": "localhost.example"}, 401),
    ],
)
def test_guard_requires_the_key_if_set_and_loopback_otherwise(connect, peer, key, headers, status):
    client = connect(peer, key)
    assert client.post("history", json={"user": "u1"}, headers=headers).status_code == status
    assert [client.get(path, headers=headers).status_code for path in ("/", "metrics")] == [
        status
    ] * 2


def test_history_reports_the_total_length(connect):
    client = connect()
    response = client.post("history", json={"user": "u1", "k": 2}).json()
    assert len(response["items"]) == 2
    assert response["total"] == len(shop().history("u1", 1000)) > 2
    assert client.post("history", json={"user": "unknown"}).json()["total"] == 0


def test_metrics_tell_the_share_of_fallbacks_and_the_age(connect):
    client = connect()
    for user in ("u1", "u2", "u3", "stranger"):
        client.post("recommend", json={"user": user})
    client.get("no/such/path")
    families = text_string_to_metric_families(client.get("metrics").text)
    values = {
        (s.name, *map(s.labels.get, sorted(s.labels))): s.value for f in families for s in f.samples
    }
    assert values["recmill_fallback_share",] == 0.25
    assert values["recmill_answers_total", "true", "popularity"] == 1
    assert 0 < values["recmill_model_age_seconds",] < 600
    assert values["recmill_request_seconds_count", "/recommend", "200"] == 4
    assert values["recmill_request_seconds_count", "other", "404"] == 1
