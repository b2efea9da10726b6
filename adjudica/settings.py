from datetime import timedelta

from adjudica import environment, resources

_url = environment.read_public_url()
_https = bool(_url and _url.scheme == "https")

HOME = environment.prepare_home()
TEMPLATES_FOLDER = resources.TEMPLATES
FIXTURES = resources.FIXTURES
PUBLIC_URL = _url.geturl() if _url else ""
BROKER_URL = environment.read_broker()

DEBUG = False
SECRET_KEY = environment.read_secret_key(HOME)
DATABASES = {"default": environment.read_database(HOME)}
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
TIME_ZONE = "UTC"
USE_I18N = False

INSTALLED_APPS = [
    "adjudica",
    "scoring",
    "mapping",
    "annotation",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "axes",
]
MIDDLEWARE = [
    "adjudica.logs.RequestLog",
    "csp.middleware.CSPMiddleware",  # before any that can answer, so that static files and redirects get it too
    "django.middleware.security.SecurityMiddleware",
    "adjudica.static_files.StaticFiles",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "annotation.views.errors.RefusalMiddleware",
    "axes.middleware.AxesMiddleware",
]
ROOT_URLCONF = "adjudica.urls"
WSGI_APPLICATION = "adjudica.wsgi.application"
TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [TEMPLATES_FOLDER],
        "OPTIONS": {
            "builtins": ["django.templatetags.static", "annotation.templatetags.pages"],
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ],
        },
    }
]

FORCE_SCRIPT_NAME = (_url.path if _url else "") or None
STATIC_URL = f"{FORCE_SCRIPT_NAME or ''}/static/"
STATICFILES_DIRS = [TEMPLATES_FOLDER / "static"]
WHITENOISE_USE_FINDERS = True

ALLOWED_HOSTS = ["127.0.0.1", "localhost", "[::1]", *([_url.hostname] if _url and _url.hostname else [])]
CSRF_TRUSTED_ORIGINS = [f"{_url.scheme}://{_url.netloc}"] if _url else []
CSRF_FAILURE_VIEW = "annotation.views.errors.csrf_failure"
CSRF_COOKIE_NAME = "adjudica_csrf"
SESSION_COOKIE_NAME = "adjudica_session"
SESSION_COOKIE_PATH = CSRF_COOKIE_PATH = f"{FORCE_SCRIPT_NAME or ''}/"
SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = _https
SECURE_SSL_REDIRECT = _https
SECURE_REDIRECT_EXEMPT = ["healthz$"]
SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https") if _https else None
SECURE_HSTS_SECONDS = 365 * 24 * 3600 if _https else 0
CONTENT_SECURITY_POLICY = {
    "DIRECTIVES": {
        **{name: ["'none'"] for name in ("default-src", "base-uri", "frame-ancestors")},
        **{name: ["'self'"] for name in ("script-src", "style-src", "img-src", "connect-src", "form-action")},
    }
}

AUTH_USER_MODEL = "annotation.User"
AUTHENTICATION_BACKENDS = ["axes.backends.AxesStandaloneBackend", "annotation.accounts.sessions.PasswordBackend"]
SESSION_ENGINE = "annotation.accounts.sessions"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": f"django.contrib.auth.password_validation.{name}Validator"}
    for name in ("MinimumLength", "CommonPassword", "NumericPassword")
]
LOGIN_URL = LOGOUT_REDIRECT_URL = "sign-in"
LOGIN_REDIRECT_URL = "start"
# By name, because behind a proxy everyone shares one address.
AXES_LOCKOUT_PARAMETERS = ["username"]
AXES_FAILURE_LIMIT = 10
AXES_COOLOFF_TIME = timedelta(minutes=15)
AXES_RESET_ON_SUCCESS = True
AXES_DISABLE_ACCESS_LOG = True
AXES_RESET_COOL_OFF_ON_FAILURE_DURING_LOCKOUT = False
AXES_SENSITIVE_PARAMETERS = ["username", "ip_address", "next"]  # `next` may be a sign-in link
AXES_LOCKOUT_CALLABLE = "annotation.views.accounts.locked"
# The last two ask to bind subdomains and browsers' preload lists to HTTPS, which is for the domain's owner to decide.
SILENCED_SYSTEM_CHECKS = ["axes.W006", "security.W005", "security.W021"]

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": [
        "annotation.api.policies.BearerAuthentication",
        "rest_framework.authentication.SessionAuthentication",
    ],
    "DEFAULT_PERMISSION_CLASSES": ["rest_framework.permissions.IsAuthenticated"],
    "DEFAULT_RENDERER_CLASSES": ["rest_framework.renderers.JSONRenderer"],
    "DEFAULT_PARSER_CLASSES": ["rest_framework.parsers.JSONParser"],
    "TEST_REQUEST_DEFAULT_FORMAT": "json",
    "EXCEPTION_HANDLER": "annotation.api.errors.handle_error",
    "DEFAULT_CONTENT_NEGOTIATION_CLASS": "annotation.api.policies.FixedNegotiation",
    "DEFAULT_SCHEMA_CLASS": "drf_spectacular.openapi.AutoSchema",
}
SPECTACULAR_SETTINGS = {
    "TITLE": "Adjudica",
    "VERSION": "1",
    "AUTHENTICATION_WHITELIST": ["annotation.api.policies.BearerAuthentication"],
    "COMPONENT_SPLIT_REQUEST": True,
    "ENUM_GENERATE_CHOICE_DESCRIPTION": False,
    "POSTPROCESSING_HOOKS": [],
    "SORT_OPERATIONS": False,
    "SORT_OPERATION_PARAMETERS": False,
}

BACKGROUND_WORK: dict[str, str] = {
    "mapper": "mapping.background",
    "upload": "annotation.importing.uploads.jobs",
    "generation": "mapping.generation.runs",
}
# Functions that give the names of a study's systems that no import brought, for masking.
OTHER_SYSTEMS: list[str] = ["mapping.models.list_generated_names"]

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {
        "plain": {"class": "adjudica.logs.Formatter", "format": "%(asctime)s %(levelname)s %(name)s %(message)s"}
    },
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    "loggers": {
        **{name: {"level": environment.read_log_level()} for name in ("adjudica", "annotation", "mapping", "scoring")},
        # At WARNING these report every 404 and failed sign-in, with what was typed.
        **{name: {"level": "ERROR"} for name in ("django", "waitress", "axes")},
    },
}
