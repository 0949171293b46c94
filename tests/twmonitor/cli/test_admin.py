from monitoring.models import User
from twmonitor.links import remember_console


def test_a_password_is_read_as_it_was_typed_however_the_file_was_saved(cli):
    cli("user", "add", "ops", "--role", "Operator", "--password-stdin", input="\ufeff pässword \r\n".encode())
    user = User.objects.get()
    assert user.role == "operator"
    assert user.check_password(" pässword ")


def test_an_empty_password_adds_nobody(cli):
    assert "too short" in cli("user", "add", "ops", "--role", "admin", "--password-stdin", input="", code=1).stderr
    assert not User.objects.exists()


def test_a_link_leads_to_where_the_console_listens(cli, monkeypatch, tmp_path):
    monkeypatch.setenv("TWMONITOR_HOME", str(tmp_path))
    cli("user", "add", "ops", "--role", "viewer")
    assert cli("user", "link", "OPS").stdout.startswith("http://127.0.0.1:8000/sign-in/")
    remember_console("http://127.0.0.1:8123")
    assert cli("user", "link", "ops").stdout.startswith("http://127.0.0.1:8123/sign-in/")


def test_a_mistyped_command_is_bad_usage_with_a_suggestion(cli):
    assert "Did you mean 'migrate'?" in cli("migarte", code=2).stderr
