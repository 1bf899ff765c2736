"""Saves three rows, with one receiver."""

from peewee import IntegerField, SqliteDatabase
from playhouse.signals import Model, post_save


class Order(Model):
    total = IntegerField(default=lambda: 1)

    class Meta:
        database = SqliteDatabase(":memory:")


@post_save(sender=Order)
def on_save(sender, instance, created):
    print(instance.id, created)


Order.create_table()
for _ in range(3):
    Order.create()
