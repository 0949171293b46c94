from pathlib import Path

from twmonitor import environment

ROOT = Path(__file__).resolve().parent.parent

LEASE_SECONDS = environment.number("LEASE_SECONDS", 60)
BROKER_URL = environment.broker_url()
DATABASES = {"default": environment.database(LEASE_SECONDS)}
SECRET_KEY = environment.secret_key()

DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
TIME_ZONE = "UTC"
USE_I18N = False

INSTALLED_APPS = ["windows"]
