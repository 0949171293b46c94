"""Django's settings. The TWMONITOR_ variables behind them are read in `environment`."""

from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from twmonitor import environment

if TYPE_CHECKING:
    from monitoring.accounts.grants import OidcSettings

# The folder that holds templates/ and static/: the checkout or, in a wheel, the monitoring package.
ROOT = Path(__file__).resolve().parent.parent
if (ROOT / "monitoring" / "templates").is_dir():
    ROOT /= "monitoring"

environment.check_names()
# Under 3 seconds, one wait for a database lock can outlast the lease, and healthy jobs are killed.
LEASE_SECONDS = environment.number("LEASE_SECONDS", 900, least=3)
BROKER_URL = environment.broker_url()
# How long a stuck process may hold up the others. The database's time-outs are parts of it.
PATIENCE_SECONDS = min(LEASE_SECONDS, 60)
DATABASES = {"default": environment.database(PATIENCE_SECONDS)}
SECRET_KEY = environment.secret_key()
ADF_STARTS_PER_HOUR = environment.number("ADF_STARTS_PER_HOUR", 1000, least=100)
DEFINITION_LIMITS = environment.limits()

DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
TIME_ZONE = "UTC"
USE_I18N = False

INSTALLED_APPS = [
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "django_htmx",
    "windows",
    "monitoring",
]
# Sign-in needs these two apps' code, but none of their tables, which would double the time of a first start.
MIGRATION_MODULES = {"auth": None, "contenttypes": None}
DATABASE_ROUTERS = ["twmonitor.storage.schema.SkipUnusedTables"]

BASE_URL = environment.base_url()
_address = urlsplit(BASE_URL)
_host = _address.netloc.removesuffix(f":{_address.port}")
# No link is ever built from the Host header, so until the console is given an address it answers to any.
ALLOWED_HOSTS = [_host, "localhost", "127.0.0.1", "[::1]"] if environment.text("BASE_URL") else ["*"]
CSRF_TRUSTED_ORIGINS = [BASE_URL] if environment.text("BASE_URL") else []
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = SECURE_SSL_REDIRECT = _address.scheme == "https"
if SECURE_SSL_REDIRECT:
    SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    SECURE_SSL_HOST = _address.netloc
    SECURE_REDIRECT_EXEMPT = ["^healthz$", "^metrics$"]  # probes and scrapers go round the proxy
    SECURE_HSTS_SECONDS = 30 * 24 * 3600
    # HSTS for subdomains, and preloading it into browsers, are for the domain's owner to decide.
    SILENCED_SYSTEM_CHECKS = ["security.W005", "security.W021"]
# Browsers share cookies between ports, so Django's usual names would collide with any other project on this host.
SESSION_COOKIE_NAME = "twmonitor_session"
CSRF_COOKIE_NAME = "twmonitor_csrf"
CSRF_FAILURE_VIEW = "monitoring.views.errors.stale_form"

PROXIES = environment.number("PROXIES", 0, least=0)
AUTH_USER_MODEL = "monitoring.User"
LOGIN_URL = LOGOUT_REDIRECT_URL = "sign-in"
LOGIN_REDIRECT_URL = "home"
PASSWORDS = environment.switch("PASSWORDS", default=True)
OIDC: "OidcSettings | None" = None
if any(map(environment.text, environment.OIDC_NAMES)):
    from twmonitor.sso_settings import read_oidc_settings

    OIDC = read_oidc_settings()

ROOT_URLCONF = "twmonitor.urls"
MIDDLEWARE = [
    "twmonitor.middleware.open_probes_to_any_host",
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "twmonitor.middleware.DatabaseClock",
    "twmonitor.middleware.DatabaseAway",
    "csp.middleware.CSPMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
]
MESSAGE_STORAGE = "django.contrib.messages.storage.cookie.CookieStorage"
CONTENT_SECURITY_POLICY = {
    "DIRECTIVES": {
        "default-src": ["'self'"],
        "script-src": ["'self'"],
        "style-src": ["'self'", "'unsafe-inline'"],  # Plotly styles its charts inline
        "img-src": ["'self'", "data:"],
        "base-uri": ["'none'"],
        "form-action": ["'self'"],
        "frame-ancestors": ["'none'"],
    }
}

# Partials are wired by hand: their app would import Django's admin into every command.
_loaders = [("django.template.loaders.cached.Loader", ["django.template.loaders.filesystem.Loader"])]
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [ROOT / "templates"],
        "OPTIONS": {
            "loaders": [("template_partials.loader.Loader", _loaders)],
            "builtins": [
                "django.templatetags.static",
                "template_partials.templatetags.partials",
                "monitoring.templatetags.console",
            ],
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.messages.context_processors.messages",
            ],
        },
    }
]

# With debug off, Django would only try to e-mail a view's traceback.
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "filters": {"links": {"()": "twmonitor.links.HideSignInLinks"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "filters": ["links"]}},
    "loggers": {
        "django.request": {"handlers": ["stderr"], "level": "ERROR", "propagate": False},
        # Their warnings quote whole URLs, keys included, and the text of answers.
        "urllib3": {"level": "CRITICAL"},
        "azure": {"level": "CRITICAL"},
    },
}

STATIC_URL = "/static/"
# The API's docs use ninja's copy of Swagger UI. As an installed app, ninja would be imported by every command.
_ninja = Path(getattr(find_spec("ninja"), "origin", "")).parent
STATICFILES_DIRS = [ROOT / "static", _ninja / "static"]
WHITENOISE_USE_FINDERS = True
