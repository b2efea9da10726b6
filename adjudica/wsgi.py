"""For WSGI servers other than the built-in one."""

import os

from django.core.wsgi import get_wsgi_application

os.environ.setdefault("DJANGO_SETTINGS_MODULE", "adjudica.settings")
application = get_wsgi_application()

from adjudica.logs import log_thread_crashes  # noqa: E402
from annotation.jobs.background import working_in_background  # noqa: E402
from annotation.storage.database import prepare_database  # noqa: E402

log_thread_crashes()
prepare_database()
_background = working_in_background()
_background.__enter__()  # for as long as the process lives
