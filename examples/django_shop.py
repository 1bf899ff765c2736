"""A Django program that has never heard of otelhooks. Saving its orders takes too long.

otelhooks run --out recording examples/django_shop.py
"""

import time
from functools import cache

import django
from django.conf import settings
from django.db import connection, models
from django.db.models.signals import post_save
from django.dispatch import receiver

settings.configure(
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}}
)
django.setup()


class Order(models.Model):
    country = models.CharField(max_length=2)
    tax = 0.0

    class Meta:
        app_label = "shop"


@cache
def tax_rate(country):
    time.sleep(0.3)  # As if it asked a server.
    return 0.2


@receiver(post_save, sender=Order)
def add_tax(instance, **named):
    instance.tax = tax_rate(instance.country)


@receiver(post_save)
def update_search_index(**named):
    time.sleep(0.002)


with connection.schema_editor() as schema:
    schema.create_model(Order)
for country in ["de", "fr"] * 500:
    Order.objects.create(country=country)
print(Order.objects.count(), "orders")
