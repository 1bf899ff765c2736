"""A Django site in one file. Each request sends a signal, whose receiver runs three queries."""

import os

from django.conf import settings
from django.core.wsgi import get_wsgi_application
from django.db import connection
from django.dispatch import Signal, receiver
from django.http import HttpResponse
from django.urls import path

settings.configure(
    ROOT_URLCONF=__name__,
    ALLOWED_HOSTS=["*"],
    SECRET_KEY="test",
    MIDDLEWARE=["django.middleware.common.CommonMiddleware"],
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}},
)
ordered = Signal()


@receiver(ordered)
def reserve_stock(**_):
    with connection.cursor() as cursor:
        for _ in range(3):
            cursor.execute("select 1")


def order(request):
    ordered.send(None)
    return HttpResponse(str(os.getpid()))


urlpatterns = [path("", order)]
app = get_wsgi_application()
