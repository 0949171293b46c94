import json

import pytest
from django.test import Client


class Api:
    """Calls with one user's token. Each asserts the status, and gives the JSON."""

    def __init__(self, token):
        self.client = Client(headers={"Authorization": f"Bearer {token}"}, enforce_csrf_checks=True)

    def call(self, method, path, body=None, status=200):
        data = body if isinstance(body, bytes) else b"" if body is None else json.dumps(body)
        address = path if path.startswith("http") else f"/api/v1/{path}"
        response = self.client.generic(method, address, data, "application/json")
        assert response.status_code == status, response.content
        return response.json() if response.content else None

    def get(self, path, status=200):
        return self.call("GET", path, None, status)

    def post(self, path, body=None, status=200):
        return self.call("POST", path, body, status)

    def every(self, path):
        page = self.get(path)
        return page["items"] + (self.every(page["next"]) if page["next"] else [])


@pytest.fixture
def api_as(world):
    from monitoring.accounts.tokens import add_token
    from monitoring.accounts.users import add_user  # pytest may load this file before Django is set up

    return lambda role: Api(add_token(add_user(role, role).name, "test"))


@pytest.fixture
def api(api_as):
    return api_as("admin")
