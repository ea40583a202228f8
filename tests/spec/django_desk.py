"""A Django REST Framework app with drf-spectacular's default settings: `python django_desk.py FOLDER PORT`."""

import sys

import django
from django.conf import settings
from django.core.management import call_command
from django.db import connection, models
from django.urls import path

folder, port = sys.argv[1:]
settings.configure(
    SECRET_KEY="for tests",
    ALLOWED_HOSTS=["127.0.0.1"],
    ROOT_URLCONF=__name__,
    INSTALLED_APPS=["rest_framework", "drf_spectacular"],
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": f"{folder}/desk.db"}},
    MEDIA_ROOT=folder,
    MEDIA_URL="/media/",
    REST_FRAMEWORK={
        "DEFAULT_SCHEMA_CLASS": "drf_spectacular.openapi.AutoSchema",
        "DEFAULT_AUTHENTICATION_CLASSES": [],
        "UNAUTHENTICATED_USER": None,
    },
)
django.setup()

from drf_spectacular.views import SpectacularAPIView  # noqa: E402 (these read the settings as they are imported)
from rest_framework import routers, serializers, viewsets  # noqa: E402


class Ticket(models.Model):
    title = models.CharField(max_length=80)
    urgent = models.BooleanField(default=False)
    floor = models.CharField(max_length=2, choices=[("07", "Seventh"), ("08", "Eighth")], blank=True)
    details = models.JSONField(null=True)
    photo = models.ImageField(null=True)

    class Meta:
        app_label = "desk"


class TicketSerializer(serializers.ModelSerializer):
    class Meta:
        model = Ticket
        fields = "__all__"


class Tickets(viewsets.ModelViewSet):
    queryset = Ticket.objects.all()
    serializer_class = TicketSerializer


router = routers.SimpleRouter()
router.register("api/tickets", Tickets)
urlpatterns = [path("api/schema/", SpectacularAPIView.as_view()), *router.urls]
with connection.schema_editor() as editor:
    editor.create_model(Ticket)
call_command("runserver", f"127.0.0.1:{port}", "--noreload")
