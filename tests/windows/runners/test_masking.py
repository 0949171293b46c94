import json
import re
import shlex
from base64 import b64encode
from urllib.parse import quote

from hypothesis import given
from hypothesis import strategies as st

from windows.runners.masking import Masker, worker_secrets


def through(secrets, writes):
    masker = Masker()
    masker.hide(secrets)
    return b"".join(map(masker.feed, writes)) + masker.feed(b"", final=True)


@given(st.lists(st.text("ab", min_size=4, max_size=6), max_size=3), st.lists(st.text("abc", max_size=9), max_size=8))
def test_exactly_the_bytes_of_a_secret_are_hidden_however_the_stream_is_cut(secrets, writes):
    text = "".join(writes)
    hidden = {
        at + each
        for secret in secrets
        for at in range(len(text))
        if text.startswith(secret, at)
        for each in range(len(secret))
    }
    expected = "".join("*" if at in hidden else letter for at, letter in enumerate(text))
    found = through(secrets, [each.encode() for each in writes]).decode()
    assert re.sub(r"\*+", "*", found) == re.sub(r"\*+", "*", expected)


def test_each_line_of_a_long_secret_is_hidden_on_its_own():
    assert through(["line one\nline two"], [b"got line two\r\n"]) == b"got ********\r\n"


def test_what_cannot_begin_a_secret_is_not_held_back():
    masker = Masker()
    masker.hide(["hunter2"])
    assert masker.feed(b"50% hunt") == b"50% "


def test_a_secret_is_hidden_as_programs_print_it():
    secret = "pä$s'w\\rd\" 1"
    printed = [repr(secret), json.dumps(secret), shlex.quote(secret), quote(secret, safe="")]
    assert {through([secret], [each.encode()]).strip(b"'\"") for each in printed} == {b"********"}


def test_a_secret_is_hidden_in_a_basic_header():
    headers = [b64encode(user + b":correct horse") for user in (b"al", b"ada", b"root")]
    assert [through(["correct horse"], [each]) for each in headers] == [
        b"YWw6********Q==",
        b"YWRhOm********U=",
        b"cm9vdDp********",
    ]


def masked_environment(inherited):
    return {name: through(worker_secrets(inherited), [value.encode()]).decode() for name, value in inherited.items()}


def test_an_inherited_value_is_hidden_if_its_name_or_its_form_marks_it():
    names = [
        "PGPASSWORD",
        "AZURE_CLIENT_SECRET",
        "MYSQL_PWD",
        "db_pass",
        "SSHPASS",
        "DBPWD",
        "GITHUB_TOKEN",
        "OPENAI_API_KEY",
        "SQL_CONN_STR",
    ]
    forms = ["ghp_" + "a" * 36, "eyJhbGciOiJI.eyJzdWIiOiIx.c2ln", "-----BEGIN PRIVATE KEY-----"]
    whole = {name: f"value-{at}-x" for at, name in enumerate(names)} | {f"V{at}": form for at, form in enumerate(forms)}
    assert masked_environment(whole) == dict.fromkeys(whole, "********")
    parts = {
        "WAREHOUSE": "postgres://etl:{}@db/sales",
        "HTTPS_PROXY": "http://ada:{}@proxy:3128",
        "STORAGE": "AccountName=sales;AccountKey={};EndpointSuffix=core",
        "LAKE": "https://lake.test/raw?sv=2024&sig={}",
        "SERVICE": '{{"user": "etl", "password": "{}"}}',
    }
    found = masked_environment({name: form.format(f"s3%2Fcret{len(form)}") for name, form in parts.items()})
    assert found == {name: form.format("********") for name, form in parts.items()}


def test_ordinary_values_are_left_alone(tmp_path):
    plain = {
        "PWD": "/srv/etl/jobs",
        "OLDPWD": "/srv/etl/old",
        "TOKENIZERS_PARALLELISM": "false",
        "SORT_KEY": "date",
        "PARTITION_KEY": "customer_id",
        "SECRET_NAME": "prod",
        "AUTH_TYPE": "password",
        "TOKENIZER": "bert-base",
        "PROXY_BYPASS": "localhost",
        "GIT_AUTHOR_NAME": "Ada Lovelace",
        "GOOGLE_APPLICATION_CREDENTIALS": str(tmp_path),
        "API": "https://jobs.test:8443/load?region=europe",
    }
    assert masked_environment(plain) == plain


def test_our_own_secrets_are_hidden_though_no_job_inherits_them(monkeypatch, settings):
    monkeypatch.setenv("TWMONITOR_ALERT_URLS_DATA", "slack://one/two pagerduty://three@four")
    monkeypatch.setenv("TWMONITOR_BROKER_URL", "redis://:p%40ssword@cache/0")
    text = f"pagerduty://three@four p@ssword {settings.SECRET_KEY}"
    assert through(worker_secrets({}), [text.encode()]) == b"******** ******** ********"
