"""What counting adds to a query through each ORM, on in-memory SQLite."""

import django
import sqlalchemy as sa
from django.conf import settings
from django.db import connection, models
from opentelemetry.sdk.metrics import MeterProvider
from opentelemetry.sdk.metrics.export import InMemoryMetricReader
from opentelemetry.sdk.trace import TracerProvider
from sqlalchemy.orm import DeclarativeBase, Mapped, Session, mapped_column

import otelhooks
from benchmarks.timing import best, per_call, show

QUERIES = 50


def djangos_query():
    settings.configure(
        DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": ":memory:"}}
    )
    django.setup()

    class Item(models.Model):
        class Meta:
            app_label = "shop"

    with connection.schema_editor() as editor:
        editor.create_model(Item)
    Item.objects.create(id=1)
    return lambda: Item.objects.get(id=1)


def sqlalchemys_query():
    class Base(DeclarativeBase):
        pass

    class Item(Base):
        __tablename__ = "item"
        id: Mapped[int] = mapped_column(primary_key=True)

    session = Session(sa.create_engine("sqlite://"))
    Base.metadata.create_all(session.connection())
    session.add(Item(id=1))
    return lambda: session.scalars(sa.select(Item).where(Item.id == 1)).one()


def measure(orm, query):
    traces, metrics = TracerProvider(), MeterProvider([InMemoryMetricReader()])

    def plain():
        per_call(query, QUERIES)  # Python has to specialise its code again after each patch.
        return per_call(query, QUERIES)

    def counted(is_inside):
        otelhooks.instrument(traces, None, metrics, handler_spans="slow")
        found = []
        if is_inside:
            hook = otelhooks.add_hook("shop.sold", lambda _: found.append(plain()))
            otelhooks.fire_hook("shop.sold")
            otelhooks.remove_hook(hook)
        else:
            found.append(plain())
        otelhooks.uninstrument()
        return found[0]

    unpatched, outside, inside = best(
        plain, lambda: counted(False), lambda: counted(True), rounds=200
    )
    show(f"A {orm} query outside any subscriber", outside, "unpatched", unpatched, 1.02)
    show("  inside one", inside, "unpatched", unpatched)


if __name__ == "__main__":
    measure("Django", djangos_query())
    measure("SQLAlchemy", sqlalchemys_query())
