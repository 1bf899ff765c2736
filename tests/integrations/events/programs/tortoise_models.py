"""Saves three rows, with one listener. Defaults and validators are called too, but not timed."""

from tortoise import Tortoise, fields, run_async
from tortoise.models import Model
from tortoise.signals import post_save


class Order(Model):
    total = fields.IntField(default=lambda: 1, validators=[lambda value: None])


@post_save(Order)
async def on_save(sender, instance, created, using_db, update_fields):
    print(instance.id, instance.total, created)


async def main():
    await Tortoise.init(db_url="sqlite://:memory:", modules={"models": ["__main__"]})
    await Tortoise.generate_schemas()
    for _ in range(3):
        await Order.create()
    print(len(await Order.all()))


run_async(main())
