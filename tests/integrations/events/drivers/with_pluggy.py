from types import ModuleType

import pluggy

manager, monitored = pluggy.PluginManager("shop"), []
manager.parse_hookimpl_opts = lambda plugin, name: {} if name == "order_paid" else None


def before_call(name, implementations, arguments):
    monitored[:] = [each.function.__name__ for each in implementations]
    assert implementations == manager.hook.order_paid.get_hookimpls()


manager.add_hookcall_monitoring(before_call, lambda *_: None)


def subscribe(function):
    plugin = ModuleType(function.__name__)
    plugin.order_paid = function
    manager.register(plugin)


def unsubscribe(function):
    manager.unregister(name=function.__name__)


def send():
    return [*manager.hook.order_paid(), *monitored]


def held():
    return [each.function for each in manager.hook.order_paid.get_hookimpls()]
