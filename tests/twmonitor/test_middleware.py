import pytest

POD = {"Host": "10.244.1.17:8000"}


@pytest.fixture(autouse=True)
def named_console(settings, db):
    settings.ALLOWED_HOSTS = ["windows.example.com", "localhost"]


@pytest.mark.parametrize("host", [POD, {"Host": "[fd00::17]:8000"}, {"Host": "web:8000"}])
def test_probes_and_scrapers_may_name_a_pod(client, host):
    assert client.get("/healthz", headers=host).json()["problem"].startswith("No scheduler")
    assert client.get("/metrics", headers=host).status_code == 401


@pytest.mark.parametrize("path", ["/", "/sign-in/", "/api/status", "/healthz/", "/healthz/../", "/metrics.json"])
def test_no_other_page_answers_to_a_pods_address(client, path):
    assert client.get(path, headers=POD).status_code == 400
